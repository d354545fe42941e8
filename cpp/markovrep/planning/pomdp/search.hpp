#pragma once

#include "markovrep/planning/pomdp/controller.hpp"

namespace markovrep {

struct PomdpSolverOptions {
  double relative_gap;  // between the bounds, relative to the larger of their magnitudes
  int64_t max_beliefs;
  int64_t operation_budget;
};

struct PomdpSolution {
  Controller controller;
  Buffer<int32_t> initial_nodes;  // indexed by first observation; kNoTransition if it is impossible
  double value = 0;
  double upper_bound = 0;
};

// Point-based heuristic search. It expands the beliefs that have a large gap between the bounds and a high probability
// under the greedy policies of both bounds. Every action must be available, and `discount` must be below 1.
PomdpSolution solve_pomdp(const PomdpView& pomdp, double discount, const PomdpSolverOptions& options, Monitor& monitor);

}  // namespace markovrep
