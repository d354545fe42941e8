#pragma once

#include "markovrep/learning/registers/hypothesis.hpp"
#include "markovrep/support/monitor.hpp"

// Initial solutions for registers that hill climbing cannot reach by a sequence of improving moves. Each matches steps
// under one `mask_id`, and returns no rules if it finds no register within `context.max_values`.
namespace markovrep {

// Grows an automaton greedily from its initial state. The most frequent undefined edge gets its best target or a new
// state. This suits processes with unbounded memory, where initially only the first steps of an episode are reliable.
RuleSet build_greedy_rules(const SearchContext& context, int mask_id, Random random, int64_t operation_limit,
                           Monitor& monitor);

// Merges the states of the prefix tree layer by layer, comparing suffix distributions. This suits a register that
// affects only the end of an episode.
RuleSet build_state_merging_rules(const SearchContext& context, int mask_id, Monitor& monitor);

// Stores the last `window_length` steps. This suits effects with a fixed delay.
RuleSet build_sliding_window_rules(const SearchContext& context, int mask_id, int window_length);

}  // namespace markovrep
