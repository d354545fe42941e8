#include "markovrep/learning/state_merging/chi_square_test.hpp"

#include <algorithm>
#include <cmath>

#include "markovrep/support/index_map.hpp"

namespace markovrep {
namespace {

double count_repeats(double count) { return count > 0 ? count - 1 : 0; }
double compute_variance_term(double count) { return count > 0 ? (count - 1) / count : 0; }

}  // namespace

ChiSquareTest::ChiSquareTest(const SuffixTable& suffixes, bool reads_actions, bool reads_rewards, double z_threshold)
    : suffixes_(suffixes), reads_actions_(reads_actions), reads_rewards_(reads_rewards), z_threshold_(z_threshold) {}

void ChiSquareTest::begin_layer(int64_t time) {
  const EncodedBatch& batch = suffixes_.get_batch();
  const size_t n_suffixes = suffixes_.get_column(time).size();
  prefixes_.assign(n_suffixes * kMaxDepth, -1);
  depth_by_prefix_.clear();
  // A path is a sequence of input symbols. A local prefix is a (path, transition code), indexed within one depth.
  std::vector<int32_t> path_by_rank(n_suffixes);
  std::vector<int32_t> local_prefix_by_rank(n_suffixes);
  for (int64_t depth = 0; depth < kMaxDepth; ++depth) {
    const View<uint32_t> column = suffixes_.get_column(time + depth);
    IndexMap next_paths;
    IndexMap local_prefixes;
    std::vector<int32_t> counts;
    for (size_t rank = 0; rank < column.size(); ++rank) {
      const uint32_t code = column[rank];
      local_prefix_by_rank[rank] = local_prefixes.get_or_insert(pack_pair(path_by_rank[rank], code));
      counts.resize(local_prefixes.size());
      ++counts[local_prefix_by_rank[rank]];
      const int64_t action = reads_actions_ ? batch.get_action(code) : 0;
      const int64_t reward_bin = reads_rewards_ ? batch.get_reward_bin(code) : 0;
      const int64_t symbol =
          (action * batch.n_reward_bins + reward_bin) * batch.n_observations + batch.get_next_observation(code);
      path_by_rank[rank] = next_paths.get_or_insert(pack_pair(path_by_rank[rank], symbol));
    }
    if (counts.size() == column.size()) break;  // every prefix is unique
    std::vector<int32_t> global_prefixes(counts.size(), -1);
    for (size_t local_prefix = 0; local_prefix < counts.size(); ++local_prefix) {
      if (counts[local_prefix] < 2) continue;
      global_prefixes[local_prefix] = static_cast<int32_t>(depth_by_prefix_.size());
      depth_by_prefix_.push_back(static_cast<uint8_t>(depth));
    }
    for (size_t rank = 0; rank < column.size(); ++rank) {
      prefixes_[rank * kMaxDepth + depth] = global_prefixes[local_prefix_by_rank[rank]];
    }
  }
  states_.clear();
  candidate_prefixes_.clear();
  candidate_.counts.assign(depth_by_prefix_.size(), 0);
}

void ChiSquareTest::load_candidate(View<uint32_t> ranks) {
  for (const int32_t prefix : candidate_prefixes_) candidate_.counts[prefix] = 0;
  candidate_prefixes_.clear();
  candidate_.n_suffixes = length(ranks);
  for (const uint32_t rank : ranks) {
    for (const int32_t prefix : View<int32_t>(prefixes_).subspan(rank * kMaxDepth, kMaxDepth)) {
      if (prefix >= 0 && candidate_.counts[prefix]++ == 0) candidate_prefixes_.push_back(prefix);
    }
  }
}

// Let a prefix occur x times in the candidate and y times in the state. If the distributions are equal, x is binomial
// with x + y trials and probability q, so the prefix's term has mean 0 and variance
// 2 q^2 (1 - q)^2 (x + y - 1) / (x + y). If x is 0, the term is q^2 (y - 1), which `repeat_sums` accumulates.
double ChiSquareTest::compute_distance(int32_t state, double) {
  const PrefixHistogram& histogram = states_[state];
  const double q =
      static_cast<double>(candidate_.n_suffixes) / static_cast<double>(candidate_.n_suffixes + histogram.n_suffixes);
  std::array<double, kMaxDepth> term_sums{};
  std::array<double, kMaxDepth> variance_sums = histogram.variance_sums;
  for (const int32_t prefix : candidate_prefixes_) {
    const double x = candidate_.counts[prefix];
    const double y = histogram.counts[prefix];
    const double residual = x - q * (x + y);
    const double term = (residual * residual - (1 - q) * (1 - q) * x - q * q * y) / (x + y);
    const uint8_t depth = depth_by_prefix_[prefix];
    term_sums[depth] += term - q * q * count_repeats(y);
    variance_sums[depth] += compute_variance_term(x + y) - compute_variance_term(y);
  }
  double max_z_score = -z_threshold_;
  for (int64_t depth = 0; depth < kMaxDepth; ++depth) {
    if (variance_sums[depth] < 0.25) continue;
    const double statistic = term_sums[depth] + q * q * histogram.repeat_sums[depth];
    // The constant inflates the variance to allow for the heavy tail of a sum with few terms.
    const double standard_error = q * (1 - q) * std::sqrt(2 * variance_sums[depth] + 6);
    max_z_score = std::max(max_z_score, statistic / standard_error);
  }
  return max_z_score;
}

void ChiSquareTest::promote_candidate() {
  states_.emplace_back().counts.resize(depth_by_prefix_.size());
  merge_candidate(static_cast<int32_t>(states_.size() - 1));
}

void ChiSquareTest::merge_candidate(int32_t state) {
  PrefixHistogram& histogram = states_[state];
  histogram.n_suffixes += candidate_.n_suffixes;
  for (const int32_t prefix : candidate_prefixes_) {
    const double old_count = histogram.counts[prefix];
    histogram.counts[prefix] += candidate_.counts[prefix];
    const double new_count = histogram.counts[prefix];
    const uint8_t depth = depth_by_prefix_[prefix];
    histogram.repeat_sums[depth] += count_repeats(new_count) - count_repeats(old_count);
    histogram.variance_sums[depth] += compute_variance_term(new_count) - compute_variance_term(old_count);
  }
}

}  // namespace markovrep
