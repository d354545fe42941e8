#include "markovrep/planning/mdp/value_iteration.hpp"

#include "markovrep/planning/mdp/active_action_set.hpp"

namespace markovrep {
namespace {

constexpr double kFastContractionRate = 0.75;  // no other method is needed if each sweep scales the residual by less
constexpr double kMarginPerResidual = 0.4;     // how much an action may still gain on the greedy one, in residuals
constexpr int kMaxInnerSweeps = 40;

// Aitken extrapolation. With termination, the changes converge to a dominant eigenvector that decays slowly, and the
// rest of that geometric series can be added at once. Without termination the eigenvector is constant, and the error
// bound already accounts for it.
class AitkenExtrapolator {
 public:
  void extrapolate_values(SolverState& solver, const SweepStatistics& statistics) {
    const double rate = statistics.total_change / previous_statistics_.total_change;
    const double norm_ratio = statistics.get_max_norm() / previous_statistics_.get_max_norm();
    const double rate_tolerance = (1 - rate) / 10;
    const bool is_rate_stable =
        std::abs(rate - previous_rate_) < rate_tolerance && std::abs(norm_ratio - rate) < rate_tolerance;
    previous_statistics_ = statistics;
    previous_rate_ = rate;
    if (!is_rate_stable || rate < kFastContractionRate) return;
    if (solver.compute_residual(statistics) < statistics.get_max_norm()) return;
    for (size_t state = 0; state < solver.values.size(); ++state) {
      solver.values[state] += rate / (1 - rate) * (solver.values[state] - solver.scratch_values[state]);
    }
    *this = {};
  }

 private:
  SweepStatistics previous_statistics_;
  double previous_rate_ = kInfinity;
};

// Sweeps the rows of `active_set`, or all rows if it overflowed. Returns the last residual.
double run_inner_sweeps(SolverState& solver, const ActiveActionSet& active_set, double target_residual) {
  AitkenExtrapolator extrapolator;
  double residual = solver.get_residual();
  for (int sweep = 0; sweep < kMaxInnerSweeps && residual > target_residual; ++sweep) {
    const SweepStatistics statistics = active_set.has_overflowed() ? solver.run_sweep() : active_set.run_sweep(solver);
    residual = solver.compute_residual(statistics);
    if (solver.is_expander && residual > target_residual) extrapolator.extrapolate_values(solver, statistics);
  }
  return residual;
}

}  // namespace

void run_active_set_value_iteration(SolverState& solver) {
  const double initial_residual = solver.get_residual();
  solver.run_sweep();
  bool is_contracting_fast = solver.get_residual() < kFastContractionRate * initial_residual;
  const auto should_stop = [&] { return solver.has_converged() || !(is_contracting_fast || solver.is_expander); };
  if (should_stop()) return;

  const int max_stalls = solver.is_expander ? 2 : 0;
  const double min_reduction_factor = solver.is_expander ? 1.5 : 4;
  ActiveActionSet active_set(solver.mdp);
  double residual = solver.get_residual();
  double min_residual = kInfinity;
  for (int n_stalls = 0; n_stalls <= max_stalls;) {
    active_set.reset(kMarginPerResidual * residual);
    solver.run_sweep(&active_set);
    is_contracting_fast = is_contracting_fast && solver.get_residual() < kFastContractionRate * residual;
    if (should_stop()) return;
    n_stalls += solver.get_residual() > min_residual / min_reduction_factor;
    min_residual = std::min(min_residual, solver.get_residual());
    // With slow mixing an optimal action is more likely to be missing from the active set, so it is rebuilt sooner.
    const double target_residual = solver.get_target_residual();
    const double rebuild_residual = is_contracting_fast ? 0 : solver.get_residual() / 100;
    residual = run_inner_sweeps(solver, active_set, std::max(target_residual, rebuild_residual));
    if (residual > target_residual) continue;
    solver.run_sweep();
    if (solver.has_converged()) return;
    residual = solver.get_residual();
  }
  solver.run_sweep();
}

}  // namespace markovrep
