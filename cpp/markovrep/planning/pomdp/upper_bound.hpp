#pragma once

#include "markovrep/planning/pomdp/alpha_vectors.hpp"
#include "markovrep/planning/pomdp/belief_graph.hpp"

namespace markovrep {

// An upper bound on the optimal value of each belief of a graph.
//
// It starts at the fast informed bound, which assumes that each state is revealed one step later. Expanded beliefs are
// then backed up. The optimal value is convex, so a fringe belief is bounded by sawtooth interpolation: it is
// decomposed into a multiple of an expanded belief and a remainder.
class UpperBound {
 public:
  UpperBound(const BeliefGraph& graph, Monitor& monitor);

  // Computes `values` for the beliefs added to the graph since the last call.
  void initialize_new_beliefs();
  // Recomputes the interpolations, and runs backups until the values change by less than `tolerance`.
  void improve_bound(double tolerance);

  std::vector<double> values;  // indexed by belief
  int64_t operation_count = 0;

 private:
  // belief = coefficient * support_belief + remainder
  struct Interpolation {
    int32_t support_belief = -1;
    double coefficient = 0;
    double remainder_value = 0;  // the fast informed bound of the remainder
  };
  struct SupportPoint {
    int32_t belief;
    double improvement;  // over the linear interpolation of the corner values
  };

  void update_interpolation(int32_t belief);
  double compute_interpolated_value(int32_t belief) const;

  const BeliefGraph& graph_;
  Monitor& monitor_;
  AlphaVectors informed_bound_;
  std::vector<double> corner_values_;
  std::vector<double> dense_belief_;  // all zero between calls
  std::vector<SparseEntry> remainder_;
  std::vector<Interpolation> interpolations_;
  std::vector<SupportPoint> support_points_;  // sorted by decreasing improvement
};

}  // namespace markovrep
