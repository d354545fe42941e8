#pragma once

#include <optional>

#include "markovrep/automata/machine.hpp"

namespace markovrep {

// Returns the edge positions of a shortest path after which the outputs differ or exactly one machine halts, or nullopt
// if the machines are equivalent. If an edge exists in only one machine, the path ends with its position.
std::optional<std::vector<int32_t>> find_shortest_counterexample(const MachineView& first, const MachineView& second,
                                                                 Monitor& monitor);

}  // namespace markovrep
