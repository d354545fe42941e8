#pragma once

#include "markovrep/learning/state_merging/state_test.hpp"
#include "markovrep/learning/state_merging/suffix_table.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// AdaCT-H's test with prefix counts estimated by Count-Min sketches, one per state and prefix length, of width
// ceil(e / sketch_error) and depth ceil(ln(4 K / delta)), where K = 2 (A R O)^(H - t).
// Distinct iff the estimated L∞^p is at least sqrt(2 ln(8 K / delta) / n) + sketch_error.
class SketchTest final : public StateTest {
 public:
  SketchTest(const SuffixTable& suffixes, double log_delta, double sketch_error, uint64_t seed, Monitor& monitor);

  void begin_layer(int64_t time) override;
  void load_candidate(View<uint32_t> ranks) override;
  bool is_distinct_from_state(int32_t state) override;
  double compute_distance(int32_t state, double cutoff) override;
  void promote_candidate() override;
  void merge_candidate(int32_t state) override;

 private:
  struct Sketches {
    int64_t n_suffixes = 0;
    std::vector<uint32_t> counters;  // by (level, row, column), where level is the prefix length minus 1
  };

  size_t get_counter_index(int64_t level, int64_t row, uint64_t prefix_hash) const;
  double estimate_frequency(const Sketches& sketches, int64_t level, uint64_t prefix_hash,
                            double parent_frequency) const;
  // `min_frequency` and `cutoff` are as in PrefixTries::compute_distance.
  double estimate_distance(const Sketches& state, double min_frequency, double cutoff) const;

  const SuffixTable& suffixes_;
  Monitor& monitor_;
  double log_delta_;
  double sketch_error_;
  double log_confidence_term_ = 0;
  uint64_t seed_;
  int64_t time_ = 0;
  int64_t width_;
  int64_t depth_ = 0;
  std::vector<uint64_t> hash_multipliers_;  // by row
  std::vector<std::vector<uint32_t>> distinct_codes_by_time_;
  Sketches candidate_;
  std::vector<Sketches> states_;
};

}  // namespace markovrep
