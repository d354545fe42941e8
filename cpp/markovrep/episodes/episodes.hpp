#pragma once

#include "markovrep/support/types.hpp"

namespace markovrep {

// The code of a final observation that was not logged.
inline constexpr int32_t kMissingObservation = -1;

// Dictionary encoding of steps: logs have few distinct steps, so each is stored as a row index into this table.
// Rows are usually distinct, but no code may rely on that.
struct StepTable {
  std::vector<int32_t> actions;
  std::vector<double> rewards;
  std::vector<int32_t> observations;  // the observation after the action
};

struct EpisodesView {
  View<int64_t> offsets;  // episode e consists of steps [offsets[e], offsets[e + 1])
  View<int32_t> first_observations;
  View<bool> terminated;
  View<uint32_t> steps;  // row indices into the StepTable
  View<double> row_rewards;

  int64_t size() const { return length(first_observations); }
};

}  // namespace markovrep
