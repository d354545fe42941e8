#pragma once

#include "markovrep/learning/registers/rules.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

inline constexpr double kMaxSampleSize = 262144;  // in steps, at effort 1

struct SearchOptions {
  uint64_t seed = 0;
  double effort = 1;  // scales the sample size and the operation budget
  int64_t max_states = int64_t{1} << 40;
  bool requires_observation = false;  // whether the state must include the last observation
  int32_t max_time_index = 0;         // the cap on time indices
  int n_threads = 1;
  int64_t n_action_free_registers = 0;  // the number of leading registers whose rules must not match on actions
};

// Searches for the maximum a posteriori registers by progressive sampling, with a MultiStartSearch over all model
// structures. Budgets count operations, not time, so the result is independent of the machine and of `n_threads`.
// Returns the best model first. For a small dataset, alternative models that are nearly as probable follow.
std::vector<RegisterRules> search_registers(const EncodedBatch& batch, const RewardTree& reward_tree,
                                            const SearchOptions& options, Monitor& monitor);

}  // namespace markovrep
