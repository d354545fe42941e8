#pragma once

#include "markovrep/automata/machine.hpp"

namespace markovrep {

struct EquivalenceClasses {
  Buffer<int32_t> class_by_state;   // classes are numbered in order of first occurrence
  Buffer<int32_t> representatives;  // the first state of each class
};

// Returns the coarsest partition in which the states of a class have equal outputs and edges into the same classes.
// Moore's algorithm on hashed signatures solves most machines in a few linear passes. Its result is verified exactly,
// and if it is not yet stable, Hopcroft's algorithm completes it in O(edges * log states).
EquivalenceClasses find_equivalence_classes(const MachineView& machine, int n_threads, Monitor& monitor);

// Returns the reachable part of `machine` with equivalent states merged.
Submachine minimize_machine(const MachineView& machine, int n_threads, Monitor& monitor);

}  // namespace markovrep
