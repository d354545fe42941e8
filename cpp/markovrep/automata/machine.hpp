#pragma once

#include <algorithm>

#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The target of an undefined transition. A run halts when it takes one.
inline constexpr int32_t kNoTransition = -1;

// A deterministic finite-state machine. The edges of a state are identified by their position.
// `edge_outputs` and `state_outputs` may be empty. If `offsets` is empty, every state has `n_inputs` edges.
struct MachineView {
  int32_t n_states;
  int32_t n_inputs;
  int32_t initial_state;
  View<int32_t> targets;
  View<int32_t> edge_outputs = {};
  View<int32_t> state_outputs = {};
  View<int64_t> offsets = {};

  int64_t get_first_edge(int64_t state) const { return offsets.empty() ? state * n_inputs : offsets[state]; }
  View<int32_t> slice_edges(View<int32_t> edge_values, int64_t state) const {
    if (edge_values.empty()) return {};
    return {edge_values.data() + get_first_edge(state), edge_values.data() + get_first_edge(state + 1)};
  }
  View<int32_t> get_targets(int64_t state) const { return slice_edges(targets, state); }
  View<int32_t> get_edge_outputs(int64_t state) const { return slice_edges(edge_outputs, state); }
  int32_t get_state_output(int64_t state) const { return state_outputs.empty() ? 0 : state_outputs[state]; }
};

// A machine on a subset of the states of another. Its initial state is 0.
struct Submachine {
  Buffer<int32_t> original_states;
  Buffer<int32_t> targets;
};

// Returns a machine with one state per reachable class, in breadth-first order. If `class_by_state` is empty, each
// state is its own class.
Submachine extract_reachable_part(const MachineView& machine, View<int32_t> class_by_state = {});

// Returns a mask of the states from which a state with non-zero output is reachable.
Buffer<uint8_t> find_live_states(const MachineView& machine);

// Runs each word inputs[offsets[i], offsets[i + 1]). Returns the output after each input, or kNoTransition once the run
// has halted.
Buffer<int32_t> run_words(const MachineView& machine, View<int64_t> offsets, View<int32_t> inputs, int n_threads,
                          Monitor& monitor);

}  // namespace markovrep
