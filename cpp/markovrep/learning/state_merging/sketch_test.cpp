#include "markovrep/learning/state_merging/sketch_test.hpp"

#include <algorithm>
#include <numbers>
#include <string>

#include "markovrep/errors/errors.hpp"
#include "markovrep/support/index_map.hpp"
#include "markovrep/support/portable_math.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {
namespace {

constexpr double kMaxCountersPerState = 1 << 25;

uint64_t extend_prefix_hash(uint64_t prefix_hash, uint32_t code) { return mix_bits(prefix_hash + code + 1); }

}  // namespace

SketchTest::SketchTest(const SuffixTable& suffixes, double log_delta, double sketch_error, uint64_t seed,
                       Monitor& monitor)
    : suffixes_(suffixes), monitor_(monitor), log_delta_(log_delta), sketch_error_(sketch_error), seed_(seed) {
  const double width = std::ceil(std::numbers::e / sketch_error);
  const double max_depth = std::ceil(portable::log(8) + suffixes.compute_log_suffix_count(0) - log_delta);
  if (static_cast<double>(suffixes.get_horizon()) * max_depth * width > kMaxCountersPerState) {
    throw LimitError("the Count-Min sketches of one state would exceed 128 MiB for episodes of " +
                     std::to_string(suffixes.get_horizon()) + " steps; increase sketch_error or use shorter episodes");
  }
  width_ = static_cast<int64_t>(width);
  Random random(seed, 0);
  while (static_cast<double>(hash_multipliers_.size()) < max_depth) hash_multipliers_.push_back(random.draw_bits() | 1);
  for (int64_t time = 0; time < suffixes.get_horizon(); ++time) {
    IndexMap code_indices;
    for (const uint32_t code : suffixes.get_column(time)) code_indices.get_or_insert(code);
    std::vector<uint32_t>& distinct_codes = distinct_codes_by_time_.emplace_back();
    for (const uint64_t code : code_indices.get_keys()) distinct_codes.push_back(static_cast<uint32_t>(code));
  }
}

void SketchTest::begin_layer(int64_t time) {
  time_ = time;
  const double log_suffix_count = suffixes_.compute_log_suffix_count(time);
  depth_ = static_cast<int64_t>(std::ceil(portable::log(8) + log_suffix_count - log_delta_));
  log_confidence_term_ = portable::log(16) + log_suffix_count - log_delta_;
  states_.clear();
}

// Each row uses multiply-shift hashing.
size_t SketchTest::get_counter_index(int64_t level, int64_t row, uint64_t prefix_hash) const {
  const uint64_t column = (((prefix_hash * hash_multipliers_[row]) >> 32) * width_) >> 32;
  return (level * depth_ + row) * width_ + column;
}

void SketchTest::load_candidate(View<uint32_t> ranks) {
  const int64_t n_levels = suffixes_.get_horizon() - time_;
  candidate_.n_suffixes = suffixes_.sum_weights(ranks);
  candidate_.counters.assign(n_levels * depth_ * width_, 0);
  // Equal prefixes are aggregated first, so that each updates the sketch once.
  std::vector<uint64_t> prefix_hashes(ranks.size(), seed_);
  for (int64_t level = 0; level < n_levels; ++level) {
    monitor_.check_interrupt();
    const View<uint32_t> codes = suffixes_.get_column(time_ + level);
    IndexMap prefix_indices;
    std::vector<uint32_t> counts;
    for (size_t i = 0; i < ranks.size() && ranks[i] < codes.size(); ++i) {
      prefix_hashes[i] = extend_prefix_hash(prefix_hashes[i], codes[ranks[i]]);
      const int32_t prefix = prefix_indices.get_or_insert(prefix_hashes[i]);
      counts.resize(prefix_indices.size());
      counts[prefix] += suffixes_.get_weight(ranks[i]);
    }
    for (int64_t row = 0; row < depth_; ++row) {
      for (size_t prefix = 0; prefix < counts.size(); ++prefix) {
        candidate_.counters[get_counter_index(level, row, prefix_indices.get_keys()[prefix])] += counts[prefix];
      }
    }
  }
}

// A prefix is at most as frequent as its parent, so the estimate capped at `parent_frequency` is still an upper bound.
double SketchTest::estimate_frequency(const Sketches& sketches, int64_t level, uint64_t prefix_hash,
                                      double parent_frequency) const {
  uint32_t min_count = UINT32_MAX;
  for (int64_t row = 0; row < depth_ && min_count > 0; ++row) {
    min_count = std::min(min_count, sketches.counters[get_counter_index(level, row, prefix_hash)]);
  }
  return std::min(parent_frequency, min_count / static_cast<double>(sketches.n_suffixes));
}

double SketchTest::estimate_distance(const Sketches& state, double min_frequency, double cutoff) const {
  struct Prefix {
    uint64_t hash;
    int64_t n_steps;
    double candidate_frequency;
    double state_frequency;
  };
  double distance = 0;
  std::vector<Prefix> stack{{.hash = seed_, .n_steps = 0, .candidate_frequency = 1, .state_frequency = 1}};
  while (!stack.empty() && distance < cutoff) {
    const Prefix parent = stack.back();
    stack.pop_back();
    const int64_t level = parent.n_steps;
    const double bound = std::max(parent.candidate_frequency, parent.state_frequency);
    if (time_ + level == suffixes_.get_horizon() || bound < min_frequency || bound <= distance) continue;
    for (const uint32_t code : distinct_codes_by_time_[time_ + level]) {
      const uint64_t hash = extend_prefix_hash(parent.hash, code);
      const Prefix child{.hash = hash,
                         .n_steps = parent.n_steps + 1,
                         .candidate_frequency = estimate_frequency(candidate_, level, hash, parent.candidate_frequency),
                         .state_frequency = estimate_frequency(state, level, hash, parent.state_frequency)};
      distance = std::max(distance, std::abs(child.candidate_frequency - child.state_frequency));
      stack.push_back(child);
    }
  }
  return distance;
}

bool SketchTest::is_distinct_from_state(int32_t state) {
  const auto min_size = static_cast<double>(std::min(candidate_.n_suffixes, states_[state].n_suffixes));
  const double threshold = std::sqrt(2 * log_confidence_term_ / min_size) + sketch_error_;
  return estimate_distance(states_[state], threshold, threshold) >= threshold;
}

// A frequency below sketch_error_ may consist entirely of hash collisions, so without that minimum the traversal would
// visit every possible prefix.
double SketchTest::compute_distance(int32_t state, double cutoff) {
  return estimate_distance(states_[state], sketch_error_, cutoff);
}

void SketchTest::promote_candidate() { states_.push_back(candidate_); }

void SketchTest::merge_candidate(int32_t state) {
  Sketches& sketches = states_[state];
  sketches.n_suffixes += candidate_.n_suffixes;
  std::transform(candidate_.counters.begin(), candidate_.counters.end(), sketches.counters.begin(),
                 sketches.counters.begin(), std::plus<>());
}

}  // namespace markovrep
