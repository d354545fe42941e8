#pragma once

#include <cmath>

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/prefetch.hpp"

namespace markovrep {

// Returns the sum of weights[i] * values[indices[i]]. Two accumulators shorten the dependency chain of each row.
inline double compute_sparse_dot(const int32_t* indices, const double* weights, int64_t n_entries,
                                 const double* values) {
  double even_sum = 0;
  double odd_sum = 0;
  int64_t i = 0;
  for (; i + 1 < n_entries; i += 2) {
    even_sum += weights[i] * values[indices[i]];
    odd_sum += weights[i + 1] * values[indices[i + 1]];
  }
  if (i < n_entries) even_sum += weights[i] * values[indices[i]];
  return even_sum + odd_sum;
}

// Prefetches the values for `n_entries` entries at a fixed distance after `indices`, unless they pass `indices_end`.
inline void prefetch_values(const int32_t* indices, int64_t n_entries, const int32_t* indices_end,
                            const double* values) {
  constexpr int64_t kDistance = 48;
  if (indices_end - indices < kDistance + n_entries) return;
  for (int64_t i = 0; i < n_entries; ++i) prefetch(values + indices[kDistance + i]);
}

inline double compute_expected_value(const MdpView& mdp, int64_t row, const double* values) {
  const int64_t offset = mdp.row_offsets[row];
  return compute_sparse_dot(mdp.successors.data() + offset, mdp.probabilities.data() + offset, mdp.get_row_nnz(row),
                            values);
}

inline double compute_q_value(const MdpView& mdp, int64_t row, const double* values, double discount) {
  return mdp.rewards[row] + discount * compute_expected_value(mdp, row, values);
}

// Returns a bound on the rounding error of one backup, relative to the largest value. It includes the error of row sums
// that equal 1 only up to rounding.
inline double bound_backup_error(const MdpView& mdp) {
  return static_cast<double>(2 * mdp.max_row_nnz + 6) * kMachineEpsilon;
}

struct GreedyAction {
  double value;
  int32_t action;
};

// Maximizes evaluate_row(row) over the actions of `state`. Ties within the relative `tie_tolerance` are broken in
// favour of `current_action`. That keeps time-dependent policies compact, and prevents a policy from indefinitely
// postponing a goal that it could reach at any time.
template <class RowEvaluator>
GreedyAction select_greedy_action(const MdpView& mdp, int64_t state, int32_t current_action,
                                  const RowEvaluator& evaluate_row, double tie_tolerance = 2 * kMachineEpsilon) {
  GreedyAction best{-kInfinity, 0};
  double current_value = -kInfinity;
  for (int32_t action = 0; action < mdp.n_actions; ++action) {
    const double value = evaluate_row(mdp.get_first_row(state) + action);
    best.action += (action - best.action) & -static_cast<int32_t>(value > best.value);  // branch-free argmax
    best.value = std::max(value, best.value);
    if (action == current_action) current_value = value;
  }
  if (best.value - current_value <= tie_tolerance * std::abs(best.value)) best.action = current_action;
  return best;
}

// Summarizes the changes of value in one sweep.
struct SweepStatistics {
  double min_change = kInfinity;
  double max_change = -kInfinity;
  double max_abs_value = 0;
  double total_change = 0;

  // Returns the statistics before a sweep. Termination counts as a state whose value never changes.
  static SweepStatistics create_initial(const MdpView& mdp) {
    return mdp.can_terminate ? SweepStatistics{.min_change = 0, .max_change = 0} : SweepStatistics{};
  }

  void record_update(double old_value, double new_value) {
    const double change = new_value - old_value;
    merge({.min_change = change, .max_change = change, .max_abs_value = std::abs(new_value), .total_change = change});
  }
  void merge(const SweepStatistics& other) {
    min_change = std::min(other.min_change, min_change);
    max_change = std::max(other.max_change, max_change);
    max_abs_value = std::max(other.max_abs_value, max_abs_value);
    total_change += other.total_change;
  }
  double get_midrange() const { return (min_change + max_change) / 2; }
  double get_half_span() const { return (max_change - min_change) / 2; }
  double get_max_norm() const { return std::max(max_change, -min_change); }
};

}  // namespace markovrep
