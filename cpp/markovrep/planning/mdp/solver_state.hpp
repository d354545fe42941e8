#pragma once

#include "markovrep/planning/bellman.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// A self-loop whose discounted probability is within this distance of 1 is absorbing, and cannot be eliminated.
inline constexpr double kMinExitProbability = 1e-14;

struct SolverOptions {
  double discount;
  double tolerance;  // bounds the error of the values if discount < 1, and the Bellman residual otherwise
  int64_t max_sweeps;
  int n_threads;
};

class ActiveActionSet;

// The current values and greedy actions of an infinite-horizon solver. Any method may modify them, but only run_sweep
// certifies their error.
class SolverState {
 public:
  // If `initial_values` is empty, each state starts at its maximum reward.
  SolverState(const MdpView& model, const SolverOptions& solver_options, View<double> initial_values,
              Monitor& solver_monitor);

  // One Jacobi sweep of Bellman backups. If `active_set` is given, the near-greedy rows are added to it.
  SweepStatistics run_sweep(ActiveActionSet* active_set = nullptr);
  // One in-place sweep over the states in `order`, or in its reverse.
  void run_gauss_seidel_sweep(View<int32_t> order, bool is_reversed);
  // Returns the greedy action when each action is repeated until it leaves `state`.
  GreedyAction select_action_without_self_loops(int32_t state) const;

  // Returns whether the last sweep met the tolerance, or came as close as rounding error allows.
  bool has_converged() const;
  // Returns whether the minimum or maximum change of the last sweep was 0, as it is with a goal or with termination.
  bool has_fixed_value() const {
    return mdp.can_terminate || last_sweep_.min_change == 0 || last_sweep_.max_change == 0;
  }
  // Returns the Bellman residual of the last sweep.
  double get_residual() const { return compute_residual(last_sweep_); }
  double compute_residual(const SweepStatistics& statistics) const;
  // Returns the residual at which the tolerance is met.
  double get_target_residual() const;
  double get_rounding_residual() const;
  double get_error_bound() const;
  // Adds the constant that all further sweeps would add to every value.
  void extrapolate_values();
  // Throws LimitError if the sweep would exceed options.max_sweeps.
  void count_sweep();

  const MdpView mdp;
  const SolverOptions options;
  const bool is_expander;      // see has_fast_expansion
  const bool should_prefetch;  // whether the values of successors are scattered over more memory than a core's cache
  Monitor& monitor;
  Buffer<double> values;
  Buffer<double> scratch_values;  // holds the previous values after a Jacobi sweep
  Buffer<int32_t> actions;
  int64_t n_sweeps = 0;

 private:
  double get_error_factor() const { return options.discount < 1 ? options.discount / (1 - options.discount) : 1; }
  bool can_extrapolate(const SweepStatistics& statistics) const {
    return options.discount < 1 && (statistics.min_change > 0 || statistics.max_change < 0);
  }
  double get_extrapolation_offset() const {
    return can_extrapolate(last_sweep_) ? get_error_factor() * last_sweep_.get_midrange() : 0;
  }

  SweepStatistics last_sweep_;
};

}  // namespace markovrep
