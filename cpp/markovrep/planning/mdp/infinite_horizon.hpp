#pragma once

#include <string>

#include "markovrep/planning/mdp/solver_state.hpp"

namespace markovrep {

struct InfiniteHorizonSolution {
  Buffer<double> values;
  Buffer<int32_t> actions;
  double error_bound;  // exceeds the tolerance if rounding error or a cycle prevented convergence
  int64_t n_sweeps;
  std::string method;      // the method that ran last
  int32_t improper_state;  // at discount 1, a state in which it is optimal never to terminate, or -1
};

// `method` is "auto", "value-iteration", "gauss-seidel", "policy-iteration" or "modified-policy-iteration".
// `initial_values` may be empty. If the discount is 1, `proper_policy` must terminate with probability 1.
InfiniteHorizonSolution solve_infinite_horizon(const MdpView& mdp, const SolverOptions& options,
                                               const std::string& method, View<double> initial_values,
                                               View<int32_t> proper_policy, Monitor& monitor);

}  // namespace markovrep
