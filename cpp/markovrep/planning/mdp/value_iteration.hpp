#pragma once

#include "markovrep/planning/mdp/solver_state.hpp"

namespace markovrep {

// Runs value iteration while it converges quickly. Most sweeps cover only the active set of near-greedy actions.
// It tolerates slower convergence on an expander, where the other methods cost much and gain little.
void run_active_set_value_iteration(SolverState& solver);

}  // namespace markovrep
