#pragma once

#include "markovrep/learning/encoded_batch.hpp"

namespace markovrep {

// Transition codes in time-major (jagged diagonal) order. An episode's rank is its index when sorted by decreasing
// length, so the episodes that reach a given step have the lowest ranks, and their codes at that step are contiguous.
class SuffixTable {
 public:
  // If `deduplicates` is set, identical episodes are stored once, with their multiplicity as the weight.
  SuffixTable(const EncodedBatch& batch, bool deduplicates);

  const EncodedBatch& get_batch() const { return batch_; }
  int64_t get_horizon() const { return length(column_offsets_) - 1; }
  int64_t size() const { return length(episode_by_rank_); }
  int64_t get_episode(int64_t rank) const { return episode_by_rank_[rank]; }
  uint32_t get_weight(int64_t rank) const { return rank < length(weights_) ? weights_[rank] : 1; }
  int64_t sum_weights(View<uint32_t> ranks) const {
    int64_t total = 0;
    for (const uint32_t rank : ranks) total += get_weight(rank);
    return total;
  }

  // Returns the codes at step `time`, by rank. The column is empty from the horizon on.
  View<uint32_t> get_column(int64_t time) const {
    if (time >= get_horizon()) return {};
    return View<uint32_t>(codes_).subspan(column_offsets_[time], column_offsets_[time + 1] - column_offsets_[time]);
  }

  // Returns ln (A R O)^(H - time), the log of the number of possible suffixes. The number itself would overflow.
  double compute_log_suffix_count(int64_t time) const;

 private:
  const EncodedBatch& batch_;
  std::vector<uint32_t> episode_by_rank_;
  std::vector<uint32_t> weights_;  // by rank; trailing ones are omitted to reduce cache misses
  std::vector<int64_t> column_offsets_;
  std::vector<uint32_t> codes_;
};

}  // namespace markovrep
