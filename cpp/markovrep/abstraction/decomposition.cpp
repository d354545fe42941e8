#include "markovrep/abstraction/decomposition.hpp"

#include "markovrep/planning/mdp/infinite_horizon.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr double kOptionTolerance = 1e-9;
constexpr double kNegligibleProbability = 1e-18;

}  // namespace

Decomposition::Decomposition(const MdpView& mdp, View<int32_t> blocks, int32_t n_blocks, double discount, int n_threads,
                             Monitor& monitor)
    : mdp_(mdp),
      discount_(discount),
      layout_(std::make_shared<const BlockLayout>(mdp, blocks, n_blocks, n_threads, monitor)),
      options_by_block_(n_blocks) {
  parallel_for(n_blocks, n_threads, monitor, [&](int64_t block) {
    if (layout_->is_flat[block]) return;
    const Region region = build_region(static_cast<int32_t>(block));
    const OptionModelSolver model_solver(region, discount);
    std::vector<OptionEntry>& options = options_by_block_[block];
    std::vector<double> exit_values(region.exit_states.size());
    for (const int32_t target_block : layout_->find_blocks(region.exit_states)) {
      for (size_t i = 0; i < exit_values.size(); ++i) exit_values[i] = blocks[region.exit_states[i]] == target_block;
      options.push_back(
          compute_optimal_option(region, model_solver, target_block, exit_values, {}, kOptionTolerance, monitor));
    }

    double max_abs_reward = 0;
    for (const double reward : region.rewards) {
      if (reward > -kInfinity) max_abs_reward = std::max(max_abs_reward, std::abs(reward));
    }
    if (max_abs_reward == 0 && !options.empty()) return;
    std::ranges::fill(exit_values, 0);
    const double tolerance = kOptionTolerance * (max_abs_reward == 0 ? 1 : max_abs_reward);
    options.push_back(compute_optimal_option(region, model_solver, kNoTarget, exit_values, {}, tolerance, monitor));
  });
}

Decomposition Decomposition::create_goal_task(View<int32_t> goal_states, View<int64_t> goal_rows,
                                              View<double> goal_probabilities, int n_threads, Monitor& monitor) const {
  Decomposition task = *this;
  task.goal_states_.assign(goal_states.begin(), goal_states.end());
  task.goal_rows_.assign(goal_rows.begin(), goal_rows.end());
  task.goal_probabilities_.assign(goal_probabilities.begin(), goal_probabilities.end());
  for (std::vector<OptionEntry>& options : task.options_by_block_) {
    if (options.size() > 1 && options.back().option->target_block == kNoTarget) options.pop_back();
    for (OptionEntry& entry : options) entry.has_task_rewards = false;
  }
  std::vector<int32_t> rewarding_states = task.goal_states_;
  for (const int64_t row : goal_rows) rewarding_states.push_back(static_cast<int32_t>(row / mdp_.n_actions));
  task.update_task_options(layout_->find_blocks(rewarding_states), {}, kOptionTolerance, n_threads, monitor);
  return task;
}

void Decomposition::update_task_options(View<int32_t> blocks, View<double> ground_values, double tolerance,
                                        int n_threads, Monitor& monitor) {
  parallel_for(length(blocks), n_threads, monitor, [&](int64_t index) {
    const int32_t block = blocks[index];
    if (layout_->is_flat[block]) return;
    const Region region = build_region(block);
    std::vector<double> exit_values(region.exit_states.size());
    std::vector<double> initial_values;
    if (!ground_values.empty()) {
      const auto get_value = [&](int32_t state) { return is_goal(state) ? 1 / discount_ : ground_values[state]; };
      std::ranges::transform(region.exit_states, exit_values.begin(), get_value);
      std::ranges::transform(layout_->members[block], std::back_inserter(initial_values), get_value);
    }
    const OptionModelSolver model_solver(region, discount_);
    OptionEntry task_option =
        compute_optimal_option(region, model_solver, kNoTarget, exit_values, initial_values, tolerance, monitor);
    std::vector<OptionEntry>& options = options_by_block_[block];
    if (options.back().option->target_block == kNoTarget) options.pop_back();
    options.push_back(std::move(task_option));
  });
}

double Decomposition::get_reward(int64_t row) const {
  if (goal_states_.empty() || !mdp_.is_available(row)) return mdp_.rewards[row];
  if (is_goal(static_cast<int32_t>(row / mdp_.n_actions))) return 1 / discount_;
  const auto position = std::ranges::lower_bound(goal_rows_, row);
  return position != goal_rows_.end() && *position == row ? goal_probabilities_[position - goal_rows_.begin()] : 0;
}

Region Decomposition::build_region(int32_t block) const {
  const View<int32_t> members = layout_->members[block];
  const auto find_local_index = [&](int32_t state) {
    return layout_->block_by_state[state] == block ? layout_->local_indices[state] : -1;
  };
  Region region(mdp_, members, find_local_index, [&](int32_t state) { return is_goal(state); });
  if (goal_states_.empty()) return region;
  for (int64_t row = 0; row < length(region.rewards); ++row) {
    region.rewards[row] = get_reward(mdp_.get_first_row(members[row / mdp_.n_actions]) + row % mdp_.n_actions);
  }
  return region;
}

// An option with a `target_block` ignores the rewards inside `region`.
Decomposition::OptionEntry Decomposition::compute_optimal_option(const Region& region,
                                                                 const OptionModelSolver& model_solver,
                                                                 int32_t target_block, View<double> exit_values,
                                                                 View<double> initial_values, double tolerance,
                                                                 Monitor& monitor) const {
  std::vector<double> rewards = region.rewards;
  if (target_block != kNoTarget) {
    for (double& reward : rewards) reward = reward == -kInfinity ? reward : 0;
  }
  for (const auto& [row, exit_index, probability] : region.exit_transitions) {
    rewards[row] += discount_ * probability * exit_values[exit_index];
  }
  const MdpView local_mdp = region.make_view(rewards);
  const SolverOptions solver_options{
      .discount = discount_, .tolerance = tolerance, .max_sweeps = std::numeric_limits<int64_t>::max(), .n_threads = 1};
  InfiniteHorizonSolution solution =
      solve_infinite_horizon(local_mdp, solver_options, "auto", initial_values, {}, monitor);
  std::vector<double> action_probabilities(rewards.size());
  for (int32_t state = 0; state < local_mdp.n_states; ++state) {
    action_probabilities[local_mdp.get_first_row(state) + solution.actions[state]] = 1;
  }
  Option option{.target_block = target_block,
                .actions = std::move(solution.actions),
                .model = model_solver.compute_model(action_probabilities, monitor)};
  return {.option = std::make_shared<const Option>(std::move(option)), .has_task_rewards = true};
}

Decomposition::AbstractMdp Decomposition::build_abstract_mdp() const {
  int64_t n_abstract_actions = 1;
  for (const int32_t state : layout_->abstract_states) {
    const int32_t block = layout_->block_by_state[state];
    const int64_t n_block_actions = layout_->is_flat[block] ? mdp_.n_actions : length(options_by_block_[block]);
    n_abstract_actions = std::max(n_abstract_actions, n_block_actions);
  }
  AbstractMdp result;
  const auto add_transition = [&](int32_t successor, double probability) {
    result.successors.push_back(layout_->abstract_indices[successor]);
    result.probabilities.push_back(probability);
  };
  for (const int32_t state : layout_->abstract_states) {
    const int32_t block = layout_->block_by_state[state];
    const View<int32_t> exit_states = layout_->exit_states[block];
    for (int64_t action = 0; action < n_abstract_actions; ++action) {
      double reward = -kInfinity;
      if (layout_->is_flat[block] && action < mdp_.n_actions) {
        reward = get_reward(mdp_.get_first_row(state) + action);
        if (!is_goal(state)) mdp_.for_each_entry(mdp_.get_first_row(state) + action, add_transition);
      } else if (action < length(options_by_block_[block])) {
        const OptionEntry& entry = options_by_block_[block][action];
        const double* model_row = &entry.option->model[layout_->local_indices[state] * (1 + exit_states.size())];
        reward = entry.has_task_rewards ? model_row[0] : 0;
        for (size_t i = 0; i < exit_states.size(); ++i) {
          if (model_row[1 + i] > kNegligibleProbability) add_transition(exit_states[i], model_row[1 + i] / discount_);
        }
      }
      result.rewards.push_back(reward);
      result.row_offsets.push_back(length(result.successors));
    }
  }
  return result;
}

void Decomposition::compute_ground_solution(View<double> abstract_values, View<int32_t> abstract_actions,
                                            std::span<double> ground_values, std::span<int32_t> ground_actions,
                                            int n_threads, Monitor& monitor) const {
  parallel_for(length(options_by_block_), StateChunks(mdp_).limit_thread_count(n_threads), monitor, [&](int64_t block) {
    const View<int32_t> members = layout_->members[block];
    if (layout_->is_flat[block]) {
      for (const int32_t state : members) {
        ground_values[state] = abstract_values[layout_->abstract_indices[state]];
        ground_actions[state] = abstract_actions[layout_->abstract_indices[state]];
      }
      return;
    }
    // The weight of each model column: 0 or 1 for the reward, then the value of each exit state.
    std::vector<double> weights{0};
    for (const int32_t state : layout_->exit_states[block]) {
      weights.push_back(abstract_values[layout_->abstract_indices[state]]);
    }
    std::vector<GreedyAction> best(members.size(), {-kInfinity, 0});
    for (const auto& [option, has_task_rewards] : options_by_block_[block]) {
      weights[0] = has_task_rewards;
      for (size_t i = 0; i < members.size(); ++i) {
        const double value =
            std::inner_product(weights.begin(), weights.end(), &option->model[i * weights.size()], 0.0);
        if (value > best[i].value) best[i] = {value, option->actions[i]};
      }
    }
    for (size_t i = 0; i < members.size(); ++i) {
      ground_values[members[i]] = best[i].value;
      ground_actions[members[i]] = best[i].action;
    }
  });
}

std::vector<const Decomposition::Option*> Decomposition::get_options(int32_t block) const {
  std::vector<const Option*> options;
  for (const OptionEntry& entry : options_by_block_[block]) options.push_back(entry.option.get());
  return options;
}

}  // namespace markovrep
