#include "markovrep/planning/evaluation.hpp"

#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/bellman.hpp"
#include "markovrep/planning/policy_system.hpp"

namespace markovrep {
namespace {

// The `error_bound` of the result bounds the residual, not the error of the solution.
EvaluationResult solve_system(const PolicySystem& system, View<double> right_hand_side, double tolerance,
                              Monitor& monitor) {
  EvaluationResult result{std::vector<double>(right_hand_side.size())};
  result.error_bound = system.refine_solution(right_hand_side, result.values, tolerance, monitor);
  if (result.error_bound == kInfinity) {
    throw LimitError("the policy's values or expected episode lengths are too large for floating point");
  }
  return result;
}

// Returns a bound on the rounding error of averaging rewards over actions, which is 0 for a deterministic `policy`.
double bound_averaging_error(const MdpView& mdp, const PolicyView& policy) {
  double max_abs_reward = 0;
  for (const double reward : mdp.rewards) {
    if (reward > -kInfinity) max_abs_reward = std::max(max_abs_reward, std::abs(reward));
  }
  const bool is_stochastic =
      std::ranges::any_of(policy.probabilities, [](double probability) { return 0 < probability && probability < 1; });
  return is_stochastic ? max_abs_reward * (mdp.n_actions + 1) * kMachineEpsilon : 0;
}

}  // namespace

EvaluationResult evaluate_finite_horizon(const MdpView& mdp, const PolicyView& policy, int64_t horizon, double discount,
                                         Monitor& monitor) {
  EvaluationResult result{std::vector<double>(mdp.n_states)};
  std::vector<double> new_values(mdp.n_states);
  const double relative_error = bound_backup_error(mdp) + mdp.n_actions * kMachineEpsilon;
  const double averaging_error = bound_averaging_error(mdp, policy);
  double max_abs_value = 0;
  for (int64_t time = horizon - 1; time >= 0; --time) {
    monitor.report_progress(1 - static_cast<double>(time) / static_cast<double>(horizon));
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      new_values[state] = 0;
      policy.for_each_action(time, state, [&](int64_t row, double action_probability) {
        new_values[state] += action_probability * compute_q_value(mdp, row, result.values.data(), discount);
      });
      max_abs_value = std::max(max_abs_value, std::abs(new_values[state]));
    }
    result.values.swap(new_values);
    result.error_bound = discount * result.error_bound + relative_error * max_abs_value + averaging_error;
  }
  return result;
}

std::vector<double> compute_finite_horizon_occupancy(const MdpView& mdp, const PolicyView& policy,
                                                     View<double> initial_distribution, int64_t horizon,
                                                     Monitor& monitor) {
  std::vector<double> occupancy(static_cast<size_t>(horizon * mdp.n_states));
  if (horizon > 0) std::ranges::copy(initial_distribution, occupancy.begin());
  for (int64_t time = 0; time + 1 < horizon; ++time) {
    monitor.report_progress(static_cast<double>(time) / static_cast<double>(horizon));
    const double* distribution = &occupancy[time * mdp.n_states];
    double* next_distribution = &occupancy[(time + 1) * mdp.n_states];
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      if (distribution[state] == 0) continue;
      policy.for_each_action(time, state, [&](int64_t row, double action_probability) {
        mdp.for_each_entry(row, [&](int32_t successor, double probability) {
          next_distribution[successor] += distribution[state] * action_probability * probability;
        });
      });
    }
  }
  return occupancy;
}

EvaluationResult evaluate_infinite_horizon(const MdpView& mdp, const PolicyView& policy, double discount,
                                           Monitor& monitor) {
  std::vector<double> rewards(mdp.n_states);
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    policy.for_each_action(0, state, [&](int64_t row, double action_probability) {
      rewards[state] += action_probability * mdp.rewards[row];
    });
  }
  const PolicySystem system(mdp, policy, discount);
  EvaluationResult result = solve_system(system, rewards, 0, monitor);
  result.error_bound += bound_averaging_error(mdp, policy);
  if (discount < 1) {
    result.error_bound /= 1 - discount;
    return result;
  }
  // The residual accumulates once per step, so the error scales with the maximum expected episode length.
  const EvaluationResult lengths = solve_system(system, std::vector<double>(mdp.n_states, 1), 0.01, monitor);
  const double max_length =
      lengths.error_bound < 1 ? std::ranges::max(lengths.values) / (1 - lengths.error_bound) : kInfinity;
  result.error_bound *= max_length;
  return result;
}

std::vector<double> compute_discounted_occupancy(const MdpView& mdp, const PolicyView& policy,
                                                 View<double> initial_distribution, double discount, Monitor& monitor) {
  return solve_system(PolicySystem(mdp, policy, discount).build_transpose(), initial_distribution, 0, monitor).values;
}

}  // namespace markovrep
