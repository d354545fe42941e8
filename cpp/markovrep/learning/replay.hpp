#pragma once

#include "markovrep/automata/automaton.hpp"
#include "markovrep/learning/encoded_batch.hpp"
#include "markovrep/learning/transition_counts.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Returns the state after `step`. `state` is kStartState before an episode's first observation.
using StateFunction = std::function<int32_t(int32_t state, const Step& step)>;
StateFunction make_state_function(const Automaton& automaton);

// Assigns steps to groups that are counted separately. A step's group is its segment's group plus its level.
struct StepGrouping {
  View<int64_t> segment_ends;
  View<int32_t> segment_groups;
  // A step's match length is the number of consecutive preceding actions that equal `target_actions`, and is infinite
  // if the run reaches the start of the episode. If `target_actions` is empty, every level is 0.
  View<int32_t> target_actions;
  View<int32_t> level_by_match_length;  // the last entry also applies to all longer matches
};

// Counts the transitions of `batch` by state. Times are capped at `max_time_index`.
TransitionCounts count_transitions(const StateFunction& get_next_state, const EncodedBatch& batch,
                                   int32_t max_time_index, const StepGrouping& grouping, int n_threads,
                                   Monitor& monitor);

// Distinct (time, state, observation) tuples.
struct VisitedStates {
  std::vector<int32_t> times;
  std::vector<int32_t> states;
  std::vector<int32_t> observations;
};

// Returns the tuples that `batch` visits. Writes the tuple's index before each step to `step_indices`, and at the end
// of each episode to `final_indices`. `batch` must use the automaton's codes, which are negative for unknown labels.
VisitedStates index_visited_states(const StateFunction& get_next_state, const EncodedBatch& batch,
                                   int32_t max_time_index, std::span<int32_t> step_indices,
                                   std::span<int32_t> final_indices, Monitor& monitor);

}  // namespace markovrep
