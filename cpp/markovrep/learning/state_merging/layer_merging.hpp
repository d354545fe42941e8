#pragma once

#include <limits>
#include <optional>

#include "markovrep/automata/automaton.hpp"
#include "markovrep/learning/state_merging/state_test.hpp"
#include "markovrep/learning/state_merging/suffix_table.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

struct MergeOptions {
  // A field that is not read is 0 on every edge.
  bool reads_actions = true;
  bool reads_rewards = false;
  // A candidate with fewer episodes is assigned to the side state of its layer without a test.
  double side_state_threshold = 0;
  int64_t max_states = std::numeric_limits<int64_t>::max();
};

struct LayeredAutomaton {
  Edges edges;
  std::vector<int32_t> layers;  // by state, nondecreasing
};

// The main loop of AdaCT-H. In each layer, candidates are processed by decreasing size, and each is merged into the
// closest state that `test` does not distinguish from it, or else promoted to a state.
// Returns nullopt (Failure in AdaCT-H-A) as soon as there are more than `options.max_states` states.
std::optional<LayeredAutomaton> merge_layers(const SuffixTable& suffixes, StateTest& test, const MergeOptions& options,
                                             Monitor& monitor);

}  // namespace markovrep
