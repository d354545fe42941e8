#pragma once

#include "markovrep/support/types.hpp"

namespace markovrep {

// Sparse outcome counts of child distributions, each of which has a parent with a known distribution.
struct ChildCounts {
  View<int64_t> parent_indices;  // by child
  // The remaining arrays have one entry per (child, outcome).
  View<int64_t> child_indices;
  View<double> counts;
  View<double> parent_probabilities;
};

struct Shrinkage {
  std::vector<double> parent_weights;  // by child: the weight of the parent in the posterior mean
  double evidence;                     // log Bayes factor, in nats, against children that equal their parents
};

// Empirical Bayes shrinkage. The children of a parent have a Dirichlet prior centred on its distribution, with a
// concentration from a grid that includes infinity. All parents share one prior over the grid, which is fitted by EM.
Shrinkage shrink_to_parents(const ChildCounts& data);

}  // namespace markovrep
