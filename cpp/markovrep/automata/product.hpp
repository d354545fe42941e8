#pragma once

#include "markovrep/automata/machine.hpp"

namespace markovrep {

// The reachable part of the product of two machines. State i is the pair (first_states[i], second_states[i]).
// A transition is undefined if it is undefined in either machine.
struct MachineProduct {
  Buffer<int32_t> first_states;
  Buffer<int32_t> second_states;
  Buffer<int32_t> targets;
};

// If `cascade_inputs` is empty, both machines read the same input. Otherwise `second` reads cascade_inputs[e] when
// `first` takes edge e.
MachineProduct build_machine_product(const MachineView& first, const MachineView& second, View<int32_t> cascade_inputs,
                                     int64_t max_states, Monitor& monitor);

}  // namespace markovrep
