#pragma once

#include <array>

#include "markovrep/learning/state_merging/state_test.hpp"
#include "markovrep/learning/state_merging/suffix_table.hpp"

namespace markovrep {

// A two-sample chi-square test over all prefixes of one length. It detects differences, such as a parity constraint,
// that are too small on any single prefix. A prefix is a sequence of input symbols followed by one complete transition.
// The distance is the largest z-score over the prefix lengths. `suffixes` must not be deduplicated.
class ChiSquareTest final : public StateTest {
 public:
  ChiSquareTest(const SuffixTable& suffixes, bool reads_actions, bool reads_rewards, double z_threshold);

  void begin_layer(int64_t time) override;
  void load_candidate(View<uint32_t> ranks) override;
  bool is_distinct_from_state(int32_t state) override { return compute_distance(state, z_threshold_) >= z_threshold_; }
  double compute_distance(int32_t state, double cutoff) override;
  void promote_candidate() override;
  void merge_candidate(int32_t state) override;

 private:
  static constexpr int64_t kMaxDepth = 12;

  struct PrefixHistogram {
    int64_t n_suffixes = 0;
    std::vector<int32_t> counts;  // by prefix
    // By depth, the sums of (count - 1) and of (count - 1) / count over the prefixes that occur.
    std::array<double, kMaxDepth> repeat_sums{};
    std::array<double, kMaxDepth> variance_sums{};
  };

  const SuffixTable& suffixes_;
  bool reads_actions_;
  bool reads_rewards_;
  double z_threshold_;
  std::vector<int32_t> prefixes_;  // by (rank, depth); negative for a prefix that only one suffix has
  std::vector<uint8_t> depth_by_prefix_;
  PrefixHistogram candidate_;
  std::vector<int32_t> candidate_prefixes_;  // those with a nonzero count in candidate_
  std::vector<PrefixHistogram> states_;
};

}  // namespace markovrep
