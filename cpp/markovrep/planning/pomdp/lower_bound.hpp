#pragma once

#include "markovrep/planning/pomdp/alpha_vectors.hpp"
#include "markovrep/planning/pomdp/controller.hpp"

namespace markovrep {

// A lower bound on the optimal value, as alpha vectors of policies, and the best controller found so far.
//
// Point-based backups at the expanded beliefs increase the bound monotonically. The new vectors then become the nodes
// of a controller, whose edges lead to the best node for each successor belief. Evaluating that controller is a step of
// policy iteration, which looks ahead over the infinite horizon.
class LowerBound {
 public:
  LowerBound(const BeliefGraph& graph, Monitor& monitor);

  // Computes `values` for the beliefs added to the graph since the last call.
  void initialize_new_beliefs();
  // Controllers are evaluated to within `tolerance`.
  void improve_bound(double tolerance);
  // Evaluates the controller that has one node per expanded belief and switches to `best_controller` at the fringe.
  // It is large, but it is optimal once the fringe no longer affects the value.
  void try_graph_controller(double tolerance);

  std::vector<double> values;  // indexed by belief
  Controller best_controller;
  double best_value = -kInfinity;
  int64_t operation_count = 0;

 private:
  struct BeliefAction {
    int32_t belief;
    int32_t action;
  };

  Controller create_controller(int64_t n_nodes) const;
  std::span<int32_t> get_node_successors(Controller& controller, int64_t node) const;
  // Sets successors[observation] to select_node(child), where `child` is the posterior belief.
  template <class NodeSelector>
  void assign_successors(const BeliefAction& source, std::span<int32_t> successors,
                         const NodeSelector& select_node) const;
  void update_vectors(const Controller& controller, std::vector<double> extra_vectors);

  const BeliefGraph& graph_;
  Monitor& monitor_;
  AlphaVectors alpha_vectors_;
  std::vector<int32_t> best_vector_by_belief_;
};

}  // namespace markovrep
