#include "markovrep/planning/mdp/infinite_horizon.hpp"

#include "markovrep/planning/mdp/active_action_set.hpp"
#include "markovrep/planning/mdp/policy_iteration.hpp"
#include "markovrep/planning/mdp/value_iteration.hpp"
#include "markovrep/planning/mdp/windowed_gauss_seidel.hpp"

namespace markovrep {
namespace {

constexpr int kMaxUnorderedIterations = 12;  // of policy iteration, before the states are ordered
constexpr int kMaxEvaluationSweeps = 20;     // per iteration of modified policy iteration
constexpr int kGaussSeidelSweepsPerCheck = 8;
constexpr int kMaxStalls = 100;

// Also stops after kMaxStalls iterations without improvement, because rounding error can keep the residual oscillating
// just above the threshold of has_converged.
template <class Iteration>
void iterate_until_converged(SolverState& solver, const Iteration& run_iteration) {
  double min_residual = kInfinity;
  int n_stalls = 0;
  while (!solver.has_converged() && n_stalls < kMaxStalls) {
    const double residual = solver.get_residual();
    const bool can_improve = residual < min_residual || residual > 1000 * solver.get_rounding_residual();
    n_stalls = can_improve ? 0 : n_stalls + 1;
    min_residual = std::min(min_residual, residual);
    run_iteration();
  }
}

void run_modified_policy_iteration(SolverState& solver) {
  ActiveActionSet policy(solver.mdp);
  iterate_until_converged(solver, [&] {
    policy.reset(0);
    solver.run_sweep(&policy);
    if (solver.has_converged() || policy.has_overflowed()) return;
    for (int sweep = 0; sweep < kMaxEvaluationSweeps; ++sweep) {
      const double residual = solver.compute_residual(policy.run_sweep(solver));
      if (!(residual > solver.get_target_residual())) break;
    }
    solver.run_sweep();
  });
}

void run_gauss_seidel(SolverState& solver) {
  const StateLevels levels(solver.mdp, solver.monitor);
  iterate_until_converged(solver, [&] {
    for (int sweep = 0; sweep < kGaussSeidelSweepsPerCheck; ++sweep) {
      solver.run_gauss_seidel_sweep(levels.order, /*is_reversed=*/false);
    }
    solver.run_sweep();
  });
}

// The best method for a rapidly mixing model is a hundred times too slow on a grid, and vice versa. The methods are
// therefore tried in order of cost, and each is abandoned as soon as it converges slowly. Returns the last one's name.
std::string run_adaptive_solver(SolverState& solver, bool is_cold_start, PolicyIteration& policy_iteration) {
  const bool has_goal = solver.has_fixed_value();
  run_active_set_value_iteration(solver);
  if (solver.has_converged()) return "value-iteration";

  if (!has_goal) policy_iteration.run_iterations({}, kMaxUnorderedIterations, PolicyIteration::Evaluation::kInexact);
  if (solver.has_converged()) return "policy-iteration";

  const StateLevels levels(solver.mdp, solver.monitor);
  double previous_residual = kInfinity;
  while (has_goal && !solver.has_converged() && solver.get_residual() < previous_residual / 10) {
    previous_residual = solver.get_residual();
    const bool is_completed = run_windowed_gauss_seidel(solver, levels, std::exchange(is_cold_start, false));
    solver.run_sweep();
    if (!is_completed) break;
  }
  if (solver.has_converged()) return "gauss-seidel";

  policy_iteration.run_iterations(levels.order, solver.options.max_sweeps, PolicyIteration::Evaluation::kInexact);
  return "policy-iteration";
}

}  // namespace

InfiniteHorizonSolution solve_infinite_horizon(const MdpView& mdp, const SolverOptions& options,
                                               const std::string& method, View<double> initial_values,
                                               View<int32_t> proper_policy, Monitor& monitor) {
  SolverState solver(mdp, options, initial_values, monitor);
  std::ranges::copy(proper_policy, solver.actions.begin());
  PolicyIteration policy_iteration(solver, proper_policy);
  std::string last_method = method == "auto" ? "value-iteration" : method;
  solver.run_sweep();
  if (solver.has_converged()) {
    // The initial values already meet the tolerance.
  } else if (method == "auto") {
    last_method = run_adaptive_solver(solver, initial_values.empty(), policy_iteration);
  } else if (method == "policy-iteration") {
    policy_iteration.run_iterations({}, options.max_sweeps, PolicyIteration::Evaluation::kExact);
  } else if (method == "modified-policy-iteration") {
    run_modified_policy_iteration(solver);
  } else if (method == "gauss-seidel") {
    run_gauss_seidel(solver);
  } else {
    iterate_until_converged(solver, [&] { solver.run_sweep(); });
  }
  solver.extrapolate_values();
  return {.values = std::move(solver.values),
          .actions = std::move(solver.actions),
          .error_bound = solver.get_error_bound(),
          .n_sweeps = solver.n_sweeps,
          .method = last_method,
          .improper_state = solver.has_converged() ? -1 : policy_iteration.get_improper_state()};
}

}  // namespace markovrep
