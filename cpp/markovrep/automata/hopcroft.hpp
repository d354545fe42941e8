#pragma once

#include "markovrep/automata/machine.hpp"

namespace markovrep {

// Hopcroft's algorithm. Refines `blocks`, which are in [0, n_blocks), until corresponding edges of the states in a
// block lead to the same block. Returns the block of each state.
Buffer<int32_t> refine_partition(const MachineView& machine, View<int32_t> blocks, int64_t n_blocks, Monitor& monitor);

}  // namespace markovrep
