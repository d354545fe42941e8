#pragma once

#include "markovrep/planning/mdp/solver_state.hpp"
#include "markovrep/planning/mdp/state_levels.hpp"

namespace markovrep {

// Runs Gauss-Seidel on a window of `levels`, which slides away from the goal states as its first levels converge.
// If the optimal policy moves toward a goal, each state is backed up a few dozen times, regardless of its distance.
// `is_cold_start` discards the current values. Returns false if the window stalls, as it does in recurrent models.
bool run_windowed_gauss_seidel(SolverState& solver, const StateLevels& levels, bool is_cold_start);

}  // namespace markovrep
