#pragma once

#include "markovrep/learning/registers/rules.hpp"
#include "markovrep/learning/replay.hpp"

namespace markovrep {

// Registers expanded into an explicit automaton. A state is a register state and, if the model conditions on it, the
// last observation.
struct RegisterAutomaton {
  Edges edges;
  std::vector<int32_t> register_states;  // by state
  std::vector<int32_t> pooling_groups;   // by state; the states of a group share a prior
  bool reads_rewards = false;
  TransitionCounts counts;  // of the full dataset, by automaton state
};

// `counts` must be by register state, and `initial_counts` holds the number of episodes by first observation. Only the
// codebook of `batch` is read, not its episodes.
RegisterAutomaton build_automaton(const RegisterRules& register_rules, const RewardTree& reward_tree,
                                  const EncodedBatch& batch, TransitionCounts counts, View<int64_t> initial_counts);

// Builds the automaton whose state is the last observation. `counts` may be by the states of any automaton.
RegisterAutomaton build_memoryless_automaton(const EncodedBatch& batch, TransitionCounts counts,
                                             View<int64_t> initial_counts);

}  // namespace markovrep
