#include "markovrep/planning/mdp/windowed_gauss_seidel.hpp"

#include "markovrep/support/prefetch.hpp"

namespace markovrep {
namespace {

constexpr int kEvaluationSweeps = 4;  // after each sweep over all actions
constexpr int64_t kNewLevelsPerRound = 8;
constexpr int64_t kMaxWindowLevels = 64;
constexpr int kProgressCheckInterval = 5;  // the rounds in which the residual of the first level must fall tenfold
constexpr int64_t kPrefetchDistance = 4;

// A compact copy of the greedy rows of the states in the window, with self-loops eliminated.
class WindowPolicy {
 public:
  void clear() {
    rows_.clear();
    n_entries_ = 0;
  }

  void add_row(const MdpView& mdp, int32_t state, int32_t action, double discount) {
    const int64_t row = mdp.get_first_row(state) + action;
    const int64_t begin = n_entries_;
    if (begin + mdp.get_row_nnz(row) > length(weights_)) {
      weights_.resize(2 * (begin + mdp.get_row_nnz(row)));
      successors_.resize(weights_.size());
    }
    double reward = mdp.rewards[row];
    double self_loop_weight = 0;
    int64_t end = begin;
    mdp.for_each_entry(row, [&](int32_t successor, double probability) {
      if (successor == state) {
        self_loop_weight += discount * probability;
      } else {
        successors_[end] = successor;
        weights_[end] = discount * probability;
        ++end;
      }
    });
    if (self_loop_weight > 1 - kMinExitProbability) return;
    if (self_loop_weight > 0) {
      reward /= 1 - self_loop_weight;
      for (int64_t i = begin; i < end; ++i) weights_[i] /= 1 - self_loop_weight;
    }
    rows_.push_back({state, static_cast<int32_t>(end - begin), reward});
    n_entries_ = end;
  }

  void run_sweep(double* values) const {
    int64_t offset = 0;
    for (const Row& row : rows_) {
      values[row.state] =
          row.reward + compute_sparse_dot(successors_.data() + offset, weights_.data() + offset, row.nnz, values);
      offset += row.nnz;
    }
  }

 private:
  struct Row {
    int32_t state;
    int32_t nnz;
    double reward;
  };

  Buffer<Row> rows_;
  Buffer<int32_t> successors_;
  Buffer<double> weights_;
  int64_t n_entries_ = 0;
};

// Returns a value below that of every state, so that a transition to a state ahead of the window is never preferred.
double compute_pessimistic_value(const SolverState& solver, const StateLevels& levels) {
  const double n_steps = 4.0 * static_cast<double>(levels.size());
  return std::min(0.0, levels.min_greedy_reward) * n_steps / std::max(1.0, n_steps * (1 - solver.options.discount));
}

// Backs up the states of `level` in place and adds their greedy rows to `policy`. Returns the largest change of value
// in excess of rounding error.
double back_up_level(SolverState& solver, const StateLevels& levels, int64_t level, WindowPolicy& policy) {
  const MdpView mdp = solver.mdp;
  const double discount = solver.options.discount;
  double* values = solver.values.data();
  const auto evaluate_row = [&](int64_t row) { return compute_q_value(mdp, row, values, discount); };
  double max_change = 0;
  const int64_t level_end = levels.offsets[level + 1];
  for (int64_t index = levels.offsets[level]; index < level_end; ++index) {
    if (index + 2 * kPrefetchDistance < mdp.n_states) {
      const int64_t far_row = mdp.get_first_row(levels.order[index + 2 * kPrefetchDistance]);
      const int64_t near_entry = mdp.row_offsets[mdp.get_first_row(levels.order[index + kPrefetchDistance])];
      prefetch(mdp.row_offsets.data() + far_row);
      prefetch(mdp.rewards.data() + far_row);
      prefetch(mdp.successors.data() + near_entry);
      prefetch(mdp.probabilities.data() + near_entry);
    }
    const int32_t state = levels.order[index];
    const GreedyAction greedy = levels.has_self_loop[state]
                                    ? solver.select_action_without_self_loops(state)
                                    : select_greedy_action(mdp, state, solver.actions[state], evaluate_row);
    const double rounding_error = 8 * kMachineEpsilon * std::abs(greedy.value);
    max_change = std::max(std::abs(greedy.value - values[state]) - rounding_error, max_change);
    values[state] = greedy.value;
    solver.actions[state] = greedy.action;
    policy.add_row(mdp, state, greedy.action, discount);
  }
  return max_change;
}

}  // namespace

bool run_windowed_gauss_seidel(SolverState& solver, const StateLevels& levels, bool is_cold_start) {
  solver.count_sweep();
  const double target_residual = solver.get_target_residual();
  if (is_cold_start) std::ranges::fill(solver.values, compute_pessimistic_value(solver, levels));
  WindowPolicy policy;
  int64_t window_begin = 0;
  int64_t window_end = 0;
  int64_t n_initialized_states = 0;
  int n_rounds_at_level = 0;
  double residual_at_last_check = kInfinity;
  while (window_begin < levels.size()) {
    solver.monitor.check_interrupt();
    window_end = std::min({window_end + kNewLevelsPerRound, window_begin + kMaxWindowLevels, levels.size()});
    if (is_cold_start) {
      // New states inherit the value of their parent. Backups also read the first level after the window.
      const int64_t n_required_states = levels.offsets[std::min(window_end + 1, levels.size())];
      for (; n_initialized_states < n_required_states; ++n_initialized_states) {
        solver.values[levels.order[n_initialized_states]] = solver.values[levels.parents[n_initialized_states]];
      }
    }
    policy.clear();
    double first_level_residual = 0;
    for (int64_t level = window_begin; level < window_end; ++level) {
      const double residual = back_up_level(solver, levels, level, policy);
      if (level > window_begin) continue;
      first_level_residual = residual;
      if (residual > target_residual) continue;
      ++window_begin;
      n_rounds_at_level = 0;
      residual_at_last_check = kInfinity;
      policy.clear();
    }
    if (first_level_residual > target_residual && n_rounds_at_level++ % kProgressCheckInterval == 0) {
      if (!(first_level_residual < residual_at_last_check / 10)) return false;
      residual_at_last_check = first_level_residual;
    }
    for (int sweep = 0; sweep < kEvaluationSweeps; ++sweep) policy.run_sweep(solver.values.data());
  }
  return true;
}

}  // namespace markovrep
