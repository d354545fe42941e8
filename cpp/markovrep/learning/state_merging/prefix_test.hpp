#pragma once

#include <algorithm>

#include "markovrep/learning/state_merging/prefix_trie.hpp"
#include "markovrep/learning/state_merging/state_test.hpp"
#include "markovrep/support/portable_math.hpp"

namespace markovrep {

// AdaCT-H's TestDistinct: L∞^p >= sqrt(2 ln(8 (A R O)^(H - t) / delta) / n), with n the smaller multiset's size.
class PrefixTest final : public StateTest {
 public:
  PrefixTest(const SuffixTable& suffixes, double log_delta)
      : suffixes_(suffixes), log_delta_(log_delta), tries_(suffixes) {}

  void begin_layer(int64_t time) override {
    tries_.reset_tries(time);
    states_.clear();
    log_confidence_term_ = portable::log(8) + suffixes_.compute_log_suffix_count(time) - log_delta_;
  }
  void load_candidate(View<uint32_t> ranks) override { candidate_ = tries_.create_trie(ranks); }

  bool is_distinct_from_state(int32_t state) override {
    const auto min_size = static_cast<double>(std::min(tries_.get_count(candidate_), tries_.get_count(states_[state])));
    const double threshold = std::sqrt(2 * log_confidence_term_ / min_size);
    return tries_.compute_distance(candidate_, states_[state], threshold, threshold) >= threshold;
  }
  double compute_distance(int32_t state, double cutoff) override {
    return tries_.compute_distance(candidate_, states_[state], 0, cutoff);
  }

  void promote_candidate() override { states_.push_back(candidate_); }
  void merge_candidate(int32_t state) override { tries_.merge_tries(states_[state], candidate_); }

 private:
  const SuffixTable& suffixes_;
  double log_delta_;
  double log_confidence_term_ = 0;
  PrefixTries tries_;
  PrefixTries::NodeId candidate_ = 0;
  std::vector<PrefixTries::NodeId> states_;
};

}  // namespace markovrep
