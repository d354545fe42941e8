#pragma once

#include "markovrep/support/monitor.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// The transitions of one time step. A node is a state of the model paired with a memory of the policy.
struct Layer {
  View<int64_t> nodes;           // the nodes whose action is in the model's support
  View<int64_t> rows;            // the model's row for each of `nodes`
  View<bool> lacks_successors;   // for each of `nodes`: the model has a reward but no next state
  View<int64_t> entries;         // the model's entry for each transition
  View<int64_t> source_indices;  // for each transition, an index into `nodes`
  View<int64_t> successors;      // for each transition, a node of the next layer, or `next_node_count` for termination
  int64_t next_node_count;
};

// The Markov chain that a policy induces in a model, unrolled over time. Step t uses `layers[layer_by_step[t]]`.
struct UnrolledChain {
  std::vector<Layer> layers;
  View<int32_t> layer_by_step;
  View<double> probabilities;  // by entry
};

struct ForwardPass {
  std::vector<double> masses;  // the probabilities of each step's nodes, concatenated
  // By step, the probability mass inside the model's support, outside it, and on supported nodes without successors.
  std::vector<double> supported_mass;
  std::vector<double> unsupported_mass;
  std::vector<double> no_successor_mass;
};

// Propagates `initial_distribution` over the nodes through every step of `chain`.
ForwardPass run_forward_pass(const UnrolledChain& chain, View<double> initial_distribution, Monitor& monitor);

struct BackwardOptions {
  View<double> rewards;  // by row
  View<double> weights;  // by step
  double unsupported_reward;
  int64_t state_action_count;
  int64_t time_index_count;  // of `occupancy`; later steps share the last time index
};

struct BackwardPass {
  std::vector<double> initial_values;
  std::vector<double> occupancy;     // by (time index, state, action)
  std::vector<double> value_ranges;  // by row: the occupancy-weighted range of next-node values
  std::vector<double> influence;     // by entry
};

// Evaluates `chain` by backward induction. `masses` is from run_forward_pass.
BackwardPass run_backward_pass(const UnrolledChain& chain, View<double> masses, const BackwardOptions& options,
                               Monitor& monitor);

}  // namespace markovrep
