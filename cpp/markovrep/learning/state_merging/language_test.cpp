#include "markovrep/learning/state_merging/language_test.hpp"

#include <algorithm>

#include "markovrep/support/portable_math.hpp"

namespace markovrep {

void LanguageTest::LanguageHistogram::clear() {
  for (const int32_t language : nonzero_languages) counts[language] = 0;
  nonzero_languages.clear();
  n_suffixes = 0;
}

LanguageTest::LanguageTest(const SuffixTable& suffixes, const LanguageFamily& family, double log_delta,
                           Monitor& monitor)
    : suffixes_(suffixes), family_(family), index_(suffixes, family, monitor), log_delta_(log_delta) {
  candidate_.counts.resize(index_.get_language_count());
}

void LanguageTest::begin_layer(int64_t time) {
  time_ = time;
  const double log_family_size = family_.compute_log_size(suffixes_.get_batch(), suffixes_.get_horizon() - time);
  log_confidence_term_ = portable::kLog2 + log_family_size - log_delta_;
  while (n_states_ > 0) states_[--n_states_].clear();
}

void LanguageTest::load_candidate(View<uint32_t> ranks) {
  candidate_.clear();
  candidate_.n_suffixes = suffixes_.sum_weights(ranks);
  index_.count_memberships(ranks, time_, candidate_.counts, candidate_.nonzero_languages);
}

bool LanguageTest::is_distinct_from_state(int32_t state) {
  const auto min_size = static_cast<double>(std::min(candidate_.n_suffixes, states_[state].n_suffixes));
  const double threshold = std::sqrt(2 * log_confidence_term_ / min_size);
  return threshold <= 1 && compute_distance(state, threshold) >= threshold;
}

double LanguageTest::compute_distance(int32_t state, double cutoff) {
  const LanguageHistogram& histogram = states_[state];
  double distance = 0;
  for (const View<int32_t> languages :
       {View<int32_t>(candidate_.nonzero_languages), View<int32_t>(histogram.nonzero_languages)}) {
    for (const int32_t language : languages) {
      distance = std::max(distance, std::abs(candidate_.get_frequency(language) - histogram.get_frequency(language)));
      if (distance >= cutoff) return distance;
    }
  }
  return distance;
}

void LanguageTest::promote_candidate() {
  if (n_states_ == length(states_)) states_.emplace_back().counts.resize(index_.get_language_count());
  merge_candidate(n_states_++);
}

void LanguageTest::merge_candidate(int32_t state) {
  LanguageHistogram& histogram = states_[state];
  histogram.n_suffixes += candidate_.n_suffixes;
  for (const int32_t language : candidate_.nonzero_languages) {
    if (histogram.counts[language] == 0) histogram.nonzero_languages.push_back(language);
    histogram.counts[language] += candidate_.counts[language];
  }
}

}  // namespace markovrep
