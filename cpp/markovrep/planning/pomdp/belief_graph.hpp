#pragma once

#include "markovrep/planning/bellman.hpp"
#include "markovrep/processes/beliefs.hpp"

namespace markovrep {

// The explored part of the belief MDP. An expanded belief stores the reward and successors of each action. The other
// beliefs form the fringe.
class BeliefGraph {
 public:
  struct Edge {
    int32_t observation;
    int32_t child;
    double probability;
  };

  BeliefGraph(const PomdpView& model, double discount_factor);

  void expand_belief(int32_t belief);
  // Adds the corners of the belief simplex: the point mass on each state.
  void add_corner_beliefs();
  int32_t size() const { return beliefs.size(); }
  bool is_expanded(int32_t belief) const { return first_rows_[belief] >= 0; }

  View<Edge> get_initial_edges() const { return get_row_edges(0); }
  View<Edge> get_edges(int32_t belief, int32_t action) const { return get_row_edges(first_rows_[belief] + action); }
  // Returns the edges of `action` from the uniform belief, which include every observation that it can produce.
  View<Edge> get_uniform_belief_edges(int32_t action) const { return get_row_edges(1 + action); }

  // One-step lookahead from an expanded `belief`. `values` is indexed by belief.
  GreedyAction compute_backup(int32_t belief, View<double> values) const;
  double compute_initial_value(View<double> values) const { return compute_expectation(get_initial_edges(), values); }

  const PomdpView pomdp;
  const double discount;
  std::vector<double> expected_rewards;  // indexed by row of `pomdp`
  BeliefIndex beliefs;
  std::vector<int32_t> expanded_beliefs;
  std::vector<int32_t> corner_beliefs;

 private:
  static double compute_expectation(View<Edge> edges, View<double> values);
  View<Edge> get_row_edges(int64_t row) const {
    return {edges_.data() + row_offsets_[row], edges_.data() + row_offsets_[row + 1]};
  }
  void add_row(Belief belief, int32_t action);

  BayesFilter filter_;
  std::vector<int64_t> first_rows_;  // indexed by belief; -1 on the fringe
  std::vector<int64_t> row_offsets_{0};
  std::vector<Edge> edges_;
  std::vector<double> row_rewards_;
};

}  // namespace markovrep
