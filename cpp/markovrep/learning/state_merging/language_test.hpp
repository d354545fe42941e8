#pragma once

#include "markovrep/learning/state_merging/language_index.hpp"
#include "markovrep/learning/state_merging/state_test.hpp"

namespace markovrep {

// Two multisets of suffixes are distinct iff the frequency of some language differs by at least
// sqrt(2 ln(2 |X| / delta) / n), with n the smaller multiset's size.
class LanguageTest final : public StateTest {
 public:
  LanguageTest(const SuffixTable& suffixes, const LanguageFamily& family, double log_delta, Monitor& monitor);

  void begin_layer(int64_t time) override;
  void load_candidate(View<uint32_t> ranks) override;
  bool is_distinct_from_state(int32_t state) override;
  double compute_distance(int32_t state, double cutoff) override;
  void promote_candidate() override;
  void merge_candidate(int32_t state) override;

 private:
  struct LanguageHistogram {
    int64_t n_suffixes = 0;
    std::vector<int64_t> counts;  // by language
    std::vector<int32_t> nonzero_languages;

    double get_frequency(int32_t language) const {
      return static_cast<double>(counts[language]) / static_cast<double>(n_suffixes);
    }
    void clear();
  };

  const SuffixTable& suffixes_;
  LanguageFamily family_;
  LanguageIndex index_;
  double log_delta_;
  double log_confidence_term_ = 0;
  int64_t time_ = 0;
  LanguageHistogram candidate_;
  std::vector<LanguageHistogram> states_;  // reused across layers, so that only nonzero counts need clearing
  int32_t n_states_ = 0;
};

}  // namespace markovrep
