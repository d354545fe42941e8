#include "markovrep/planning/mdp/backward_induction.hpp"

#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/bellman.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr double kTieTolerance = 1e-13;  // rounding error accumulates over the horizon
constexpr int64_t kMaxPolicyRuns = int64_t{1} << 28;

double compute_pessimistic_q_value(const MdpView& mdp, int64_t row, const double* values,
                                   const PessimismPenalty& penalty, double horizon) {
  if (!mdp.is_available(row)) return -kInfinity;
  const double count = penalty.counts[row];
  if (count <= 0) return 0;
  const double mean = compute_expected_value(mdp, row, values);
  double second_moment = 0;
  mdp.for_each_entry(row, [&](int32_t successor, double probability) {
    second_moment += probability * values[successor] * values[successor];
  });
  const double variance = std::max(0.0, second_moment - mean * mean);
  const double confidence_width = std::sqrt(penalty.scale * variance / count) + penalty.scale * horizon / count;
  return std::max(0.0, mdp.rewards[row] + mean - std::min(horizon, confidence_width));
}

struct ChunkResult {
  SweepStatistics statistics;
  std::vector<int32_t> changed_states;  // the states whose action changed
};

template <class RowEvaluator>
void back_up_states(const MdpView& mdp, int64_t begin_state, int64_t end_state, const RowEvaluator& evaluate_row,
                    FiniteHorizonSolution& solution, double* new_values, ChunkResult& result) {
  SweepStatistics statistics;
  for (int64_t state = begin_state; state < end_state; ++state) {
    const GreedyAction greedy =
        select_greedy_action(mdp, state, solution.first_actions[state], evaluate_row, kTieTolerance);
    new_values[state] = greedy.value;
    statistics.record_update(solution.values[state], greedy.value);
    if (greedy.action == solution.first_actions[state]) continue;
    solution.first_actions[state] = greedy.action;
    result.changed_states.push_back(static_cast<int32_t>(state));
  }
  result.statistics = statistics;
}

// Returns discount + discount^2 + ... + discount^n_terms.
double sum_discount_powers(double discount, double n_terms) {
  return discount == 1 ? n_terms : -discount * std::expm1(n_terms * std::log(discount)) / (1 - discount);
}

}  // namespace

FiniteHorizonSolution run_backward_induction(const MdpView& mdp, int64_t horizon, double discount,
                                             View<int64_t> layer_offsets, const PessimismPenalty& penalty,
                                             int n_threads, Monitor& monitor) {
  const int64_t n_layers = length(layer_offsets) - 1;
  const int64_t first_unlayered_state = layer_offsets.back();
  const double relative_error = bound_backup_error(mdp);
  FiniteHorizonSolution solution;
  solution.values.assign(mdp.n_states, 0);
  solution.first_actions.assign(mdp.n_states, -1);
  std::vector<double> new_values(mdp.n_states);
  std::vector<ChunkResult> chunk_results;
  double max_abs_value = 0;

  const auto evaluate_row = [&](int64_t row) { return compute_q_value(mdp, row, solution.values.data(), discount); };
  const auto evaluate_penalized_row = [&](int64_t row) {
    return compute_pessimistic_q_value(mdp, row, solution.values.data(), penalty, static_cast<double>(horizon));
  };
  const auto run_sweep = [&](const StateChunks& chunks, int64_t time) {
    chunk_results.resize(chunks.size());
    parallel_for(chunks.size(), chunks.limit_thread_count(n_threads), monitor, [&](int64_t chunk) {
      const int64_t begin = chunks.get_begin_state(chunk);
      const int64_t end = chunks.get_end_state(chunk);
      if (penalty.counts.empty()) {
        back_up_states(mdp, begin, end, evaluate_row, solution, new_values.data(), chunk_results[chunk]);
      } else {
        back_up_states(mdp, begin, end, evaluate_penalized_row, solution, new_values.data(), chunk_results[chunk]);
      }
    });
    SweepStatistics statistics = SweepStatistics::create_initial(mdp);
    for (ChunkResult& result : chunk_results) {
      statistics.merge(result.statistics);
      for (const int32_t state : result.changed_states) {
        solution.run_states.push_back(state);
        solution.run_actions.push_back(solution.first_actions[state]);
        solution.run_last_steps.push_back(time);
      }
      result.changed_states.clear();
    }
    if (length(solution.run_states) > kMaxPolicyRuns) {
      throw LimitError("the policy for horizon=" + std::to_string(horizon) + " has more than " +
                       std::to_string(kMaxPolicyRuns) + " action changes, which is too many to store");
    }
    max_abs_value = std::max(max_abs_value, statistics.max_abs_value);
    return statistics;
  };
  const auto commit_values = [&](int64_t begin, int64_t end) {
    std::copy(new_values.begin() + begin, new_values.begin() + end, solution.values.begin() + begin);
  };

  for (int64_t time = horizon - 1; time >= 0; --time) {
    if (solution.n_sweeps++ % 64 == 0) {
      monitor.report_progress(1 - static_cast<double>(time) / static_cast<double>(horizon));
    }
    const SweepStatistics statistics = run_sweep(StateChunks(mdp, first_unlayered_state, mdp.n_states), time);
    if (time < n_layers) {
      run_sweep(StateChunks(mdp, layer_offsets[time], layer_offsets[time + 1]), time);
      commit_values(layer_offsets[time], layer_offsets[time + 1]);
    }
    commit_values(first_unlayered_state, mdp.n_states);
    solution.error_bound = discount * solution.error_bound + relative_error * max_abs_value;

    // Once all values change by the same amount, every earlier sweep selects the same actions and can be skipped.
    const int64_t n_skipped_sweeps = time - n_layers;
    const bool is_change_uniform = statistics.get_half_span() <= relative_error * max_abs_value / 2;
    if (n_skipped_sweeps > 0 && penalty.counts.empty() && is_change_uniform) {
      const double weight = sum_discount_powers(discount, static_cast<double>(n_skipped_sweeps));
      for (int64_t state = first_unlayered_state; state < mdp.n_states; ++state) {
        solution.values[state] += weight * statistics.get_midrange();
      }
      solution.error_bound += weight * 3 * relative_error * max_abs_value;
      time = n_layers;
    }
  }
  return solution;
}

}  // namespace markovrep
