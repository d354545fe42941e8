#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

struct EvaluationResult {
  std::vector<double> values;
  double error_bound = 0;
};

// Returns the expected discounted return of `policy` from each state over `horizon` steps.
EvaluationResult evaluate_finite_horizon(const MdpView& mdp, const PolicyView& policy, int64_t horizon, double discount,
                                         Monitor& monitor);

// Returns the state distribution at each time step, with shape (horizon, n_states).
std::vector<double> compute_finite_horizon_occupancy(const MdpView& mdp, const PolicyView& policy,
                                                     View<double> initial_distribution, int64_t horizon,
                                                     Monitor& monitor);

// Returns the expected discounted return of a stationary `policy` from each state. If `discount` is 1, the policy must
// be proper: it terminates with probability 1.
EvaluationResult evaluate_infinite_horizon(const MdpView& mdp, const PolicyView& policy, double discount,
                                           Monitor& monitor);

// Returns the sum over t of discount^t times the state distribution at time t.
std::vector<double> compute_discounted_occupancy(const MdpView& mdp, const PolicyView& policy,
                                                 View<double> initial_distribution, double discount, Monitor& monitor);

}  // namespace markovrep
