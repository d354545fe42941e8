#pragma once

#include "markovrep/processes/mdp.hpp"

namespace markovrep {

// Returns whether the transition graph resembles an expander, as in a random model: a few steps reach almost any state.
// No ordering of the states speeds up a solver on such a model.
bool has_fast_expansion(const MdpView& mdp);

}  // namespace markovrep
