#pragma once

#include "markovrep/planning/pomdp/belief_graph.hpp"

namespace markovrep {

// A deterministic finite-state controller. Each node takes one action, and the observation selects the next node.
struct Controller {
  Buffer<int32_t> actions;
  // Shape (nodes, observations). kNoTransition where the action cannot produce the observation.
  Buffer<int32_t> successors;
  std::vector<double> values;  // shape (nodes, states); set by compute_values
  double error_bound = 0;

  int32_t size() const { return static_cast<int32_t>(actions.size()); }

  void merge_equivalent_nodes(int32_t n_observations, Monitor& monitor);
  // Solves for `values` to within `tolerance`, warm-started from their current contents.
  void compute_values(const BeliefGraph& graph, double tolerance, Monitor& monitor);
};

}  // namespace markovrep
