#include "markovrep/planning/mdp/solver_state.hpp"

#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/expansion.hpp"
#include "markovrep/planning/mdp/active_action_set.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

// Calls visit_row(row, q_value) for every row, and visit_state(state, greedy_action) after the rows of each state.
template <class RowVisitor, class StateVisitor>
SweepStatistics back_up_states(SolverState& solver, int64_t begin_state, int64_t end_state, const RowVisitor& visit_row,
                               const StateVisitor& visit_state) {
  const MdpView mdp = solver.mdp;
  const double discount = solver.options.discount;
  const double* values = solver.values.data();
  double* new_values = solver.scratch_values.data();
  int32_t* actions = solver.actions.data();
  const bool should_prefetch = solver.should_prefetch;
  SweepStatistics statistics;
  for (int64_t state = begin_state; state < end_state; ++state) {
    if (should_prefetch) {
      const View<int32_t> successors = mdp.get_successors(state);
      prefetch_values(successors.data(), length(successors), mdp.successors.data() + mdp.successors.size(), values);
    }
    const GreedyAction greedy = select_greedy_action(mdp, state, actions[state], [&](int64_t row) {
      const double q_value = compute_q_value(mdp, row, values, discount);
      visit_row(row, q_value);
      return q_value;
    });
    new_values[state] = greedy.value;
    actions[state] = greedy.action;
    statistics.record_update(values[state], greedy.value);
    visit_state(state, greedy);
  }
  return statistics;
}

SweepStatistics back_up_and_collect_actions(SolverState& solver, int64_t chunk, int64_t begin_state, int64_t end_state,
                                            ActiveActionSet& active_set) {
  const int32_t n_actions = solver.mdp.n_actions;
  const double margin = active_set.get_margin();
  Buffer<double> q_values(n_actions);
  Buffer<ActiveActionSet::StateAction> active_pairs(static_cast<size_t>(end_state - begin_state) * n_actions + 1);
  size_t n_q_values = 0;
  size_t n_active_pairs = 0;
  const auto store_q_value = [&](int64_t, double q_value) { q_values[n_q_values++] = q_value; };
  const auto collect_actions = [&](int64_t state, GreedyAction greedy) {
    for (int32_t action = 0; action < n_actions; ++action) {
      active_pairs[n_active_pairs] = {static_cast<int32_t>(state), action};
      n_active_pairs += (q_values[action] > greedy.value - margin) | (action == greedy.action);
    }
    n_q_values = 0;
  };
  const SweepStatistics statistics = back_up_states(solver, begin_state, end_state, store_q_value, collect_actions);
  active_set.add_chunk(chunk, {active_pairs.data(), n_active_pairs});
  return statistics;
}

}  // namespace

SolverState::SolverState(const MdpView& model, const SolverOptions& solver_options, View<double> initial_values,
                         Monitor& solver_monitor)
    : mdp(model),
      options(solver_options),
      is_expander(has_fast_expansion(model)),
      should_prefetch(is_expander && model.n_states > (model.max_row_nnz > 2 ? 250'000 : 50'000)),
      monitor(solver_monitor),
      values(initial_values.begin(), initial_values.end()),
      scratch_values(model.n_states),
      actions(model.n_states, -1) {
  if (!initial_values.empty()) return;
  values.resize(mdp.n_states);
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    double max_reward = -kInfinity;
    for (const double reward : mdp.rewards.subspan(mdp.get_first_row(state), mdp.n_actions)) {
      max_reward = std::max(reward, max_reward);
    }
    values[state] = max_reward;
  }
}

void SolverState::count_sweep() {
  if (n_sweeps++ < options.max_sweeps) return;
  throw LimitError("the values did not reach the tolerance in max_sweeps=" + std::to_string(options.max_sweeps) +
                   " sweeps");
}

SweepStatistics SolverState::run_sweep(ActiveActionSet* active_set) {
  count_sweep();
  const StateChunks chunks(mdp);
  std::vector<SweepStatistics> chunk_statistics(chunks.size());
  parallel_for(chunks.size(), chunks.limit_thread_count(options.n_threads), monitor, [&](int64_t chunk) {
    const int64_t begin = chunks.get_begin_state(chunk);
    const int64_t end = chunks.get_end_state(chunk);
    const auto ignore_result = [](auto, auto) {};
    chunk_statistics[chunk] = active_set ? back_up_and_collect_actions(*this, chunk, begin, end, *active_set)
                                         : back_up_states(*this, begin, end, ignore_result, ignore_result);
  });
  values.swap(scratch_values);
  last_sweep_ = SweepStatistics::create_initial(mdp);
  for (const SweepStatistics& statistics : chunk_statistics) last_sweep_.merge(statistics);
  if (!std::isfinite(get_error_bound())) {
    throw LimitError("the values are too large for floating point; scale the rewards down");
  }
  return last_sweep_;
}

GreedyAction SolverState::select_action_without_self_loops(int32_t state) const {
  return select_greedy_action(mdp, state, actions[state], [&](int64_t row) {
    double self_loop_probability = 0;
    double exit_value = 0;
    mdp.for_each_entry(row, [&](int32_t successor, double probability) {
      if (successor == state) {
        self_loop_probability += probability;
      } else {
        exit_value += probability * values[successor];
      }
    });
    const double exit_probability = 1 - options.discount * self_loop_probability;
    return exit_probability > kMinExitProbability
               ? (mdp.rewards[row] + options.discount * exit_value) / exit_probability
               : compute_q_value(mdp, row, values.data(), options.discount);
  });
}

void SolverState::run_gauss_seidel_sweep(View<int32_t> order, bool is_reversed) {
  count_sweep();
  const int64_t n_states = length(order);
  for (int64_t i = 0; i < n_states; ++i) {
    if (i % 65536 == 0) monitor.check_interrupt();
    const int32_t state = order[is_reversed ? n_states - 1 - i : i];
    const GreedyAction greedy = select_action_without_self_loops(state);
    values[state] = greedy.value;
    actions[state] = greedy.action;
  }
}

// MacQueen's bounds: the optimal values exceed the new values by between min_change and max_change, times the error
// factor. If that interval contains 0, the values are not extrapolated, so a terminal state keeps its exact value.
double SolverState::compute_residual(const SweepStatistics& statistics) const {
  return can_extrapolate(statistics) ? statistics.get_half_span() : statistics.get_max_norm();
}

double SolverState::get_rounding_residual() const {
  const double magnitude =
      last_sweep_.max_abs_value + last_sweep_.get_max_norm() + std::abs(get_extrapolation_offset());
  return bound_backup_error(mdp) * magnitude;
}

double SolverState::get_error_bound() const {
  const double rounding_error = get_rounding_residual() / (options.discount < 1 ? 1 - options.discount : 1);
  return get_error_factor() * get_residual() + rounding_error;
}

double SolverState::get_target_residual() const {
  return std::max(0.9 * options.tolerance / get_error_factor(), get_rounding_residual());
}

bool SolverState::has_converged() const {
  return get_error_bound() <= options.tolerance || get_residual() <= get_rounding_residual() || options.discount == 0;
}

void SolverState::extrapolate_values() {
  if (const double offset = get_extrapolation_offset(); offset != 0) {
    for (double& value : values) value += offset;
  }
}

}  // namespace markovrep
