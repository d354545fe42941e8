#include "markovrep/planning/mdp/policy_iteration.hpp"

#include <numeric>

#include "markovrep/planning/mdp/graph.hpp"
#include "markovrep/planning/policy_system.hpp"

namespace markovrep {
namespace {

constexpr double kInexactTolerance = 0.05;  // relative to the Bellman residual
constexpr int kMaxStalls = 3;
constexpr int kMaxFailedEvaluations = 3;

}  // namespace

// States from which the greedy policy never terminates revert to the action of the last proper policy.
void PolicyIteration::enforce_proper_policy() {
  const MdpView& mdp = solver_.mdp;
  Mask policy_rows(mdp.rewards.size(), 0);
  Mask terminating_rows(mdp.rewards.size(), 0);
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    const int64_t row = mdp.get_first_row(state) + solver_.actions[state];
    policy_rows[row] = 1;
    terminating_rows[row] = mdp.compute_termination_probability(row) > 0;
  }
  const Buffer<int32_t> attractor_policy = compute_attractor_policy(mdp, policy_rows, terminating_rows);
  improper_state_ = -1;
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    if (attractor_policy[state] != kNoAction) {
      proper_policy_[state] = attractor_policy[state];
    } else if (solver_.actions[state] != proper_policy_[state]) {
      solver_.actions[state] = proper_policy_[state];
      improper_state_ = state;
    }
  }
}

bool PolicyIteration::evaluate_policy(double tolerance) {
  const MdpView& mdp = solver_.mdp;
  if (solver_.options.discount == 1) enforce_proper_policy();
  Buffer<double>& rewards = solver_.scratch_values;
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    rewards[state] = mdp.rewards[mdp.get_first_row(state) + solver_.actions[state]];
  }
  const PolicySystem system(mdp, solver_.actions, solver_.options.discount);
  return system.refine_solution(rewards, solver_.values, tolerance, solver_.monitor) < kInfinity;
}

void PolicyIteration::run_iterations(View<int32_t> sweep_order, int64_t max_iterations, Evaluation evaluation) {
  double max_value_sum = -kInfinity;
  int n_stalls = 0;
  int n_failures = 0;
  for (int64_t iteration = 0; iteration < max_iterations; ++iteration) {
    if (solver_.has_converged() || n_stalls >= kMaxStalls || n_failures >= kMaxFailedEvaluations) return;
    if (!sweep_order.empty()) {
      solver_.run_gauss_seidel_sweep(sweep_order, /*is_reversed=*/true);
      solver_.run_gauss_seidel_sweep(sweep_order, /*is_reversed=*/false);
    }
    double tolerance = solver_.get_target_residual() / 4;
    if (evaluation == Evaluation::kInexact) tolerance = std::max(tolerance, kInexactTolerance * solver_.get_residual());
    const bool is_evaluated = evaluate_policy(tolerance);
    n_failures += !is_evaluated;
    // Exact evaluations increase monotonically. Inexact ones need not, and may cycle.
    const double value_sum = std::accumulate(solver_.values.begin(), solver_.values.end(), 0.0);
    if (is_evaluated && value_sum > max_value_sum) {
      max_value_sum = value_sum;
    } else if (++n_stalls == kMaxStalls && evaluation == Evaluation::kInexact) {
      evaluation = Evaluation::kExact;
      n_stalls = 0;
      max_value_sum = -kInfinity;
    }
    solver_.run_sweep();
  }
}

}  // namespace markovrep
