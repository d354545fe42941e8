#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Computes an approximate bisimulation and returns the block of each state. Within a block, the score of each action
// varies by at most `score_tolerance`, and its probability of entering any block by at most `probability_tolerance`.
// `scores` is indexed by row.
Buffer<int32_t> lump_states(const MdpView& mdp, View<double> scores, double score_tolerance,
                            double probability_tolerance, Monitor& monitor);

}  // namespace markovrep
