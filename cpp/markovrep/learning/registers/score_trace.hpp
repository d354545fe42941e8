#pragma once

#include "markovrep/learning/registers/rules.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Test hook. Applies `n_moves` random moves to one Hypothesis on `batch`, each of which is committed or rolled back.
// Returns pairs of an incrementally computed score and the score of the same rules computed from scratch.
std::vector<std::pair<double, double>> trace_incremental_scores(const EncodedBatch& batch,
                                                                const ModelStructure& structure, uint64_t seed,
                                                                int n_moves, Monitor& monitor);

}  // namespace markovrep
