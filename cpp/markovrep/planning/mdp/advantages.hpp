#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"

namespace markovrep {

// Returns reward + discount * E[next value] - value for each row, computed in twice the working precision.
// With these as rewards, the optimal values of the MDP equal the error of `values`. Solving that MDP is a step of
// iterative refinement, which removes the rounding error caused by large values and long horizons.
Buffer<double> compute_advantages(const MdpView& mdp, View<double> values, double discount);

}  // namespace markovrep
