#pragma once

#include <algorithm>

#include "markovrep/learning/encoded_batch.hpp"

namespace markovrep {

// A binary tree over the reward bins, built by recursive splits into ranges of about equal frequency. It lets
// predictions and rules use the reward resolution that the data supports.
class RewardTree {
 public:
  struct Branch {
    int32_t node;  // identified by the first bin of its upper range
    int32_t side;  // 1 for the upper range
  };

  explicit RewardTree(View<int64_t> bin_counts) : paths_(bin_counts.size()) {
    split_range(bin_counts, 0, length(bin_counts));
  }

  int32_t get_bin_count() const { return static_cast<int32_t>(paths_.size()); }
  const std::vector<Branch>& get_path(int32_t bin) const { return paths_[bin]; }

  // Returns a code that is equal for all bins whose paths share their first `depth` branches.
  int32_t coarsen_bin(int32_t bin, size_t depth) const {
    if (bin == kUnspecified || depth == 0 || paths_[bin].empty()) return kUnspecified;
    const Branch last_branch = paths_[bin][std::min(depth, paths_[bin].size()) - 1];
    return 2 * last_branch.node + last_branch.side;
  }

 private:
  void split_range(View<int64_t> bin_counts, int64_t begin, int64_t end) {
    if (end - begin < 2) return;
    int64_t total_count = 0;
    for (int64_t bin = begin; bin < end; ++bin) total_count += bin_counts[bin];
    int64_t middle = begin + 1;
    int64_t lower_count = bin_counts[begin];
    while (middle + 1 < end && 2 * lower_count + bin_counts[middle] < total_count) lower_count += bin_counts[middle++];
    for (int64_t bin = begin; bin < end; ++bin) paths_[bin].push_back({static_cast<int32_t>(middle), bin >= middle});
    split_range(bin_counts, begin, middle);
    split_range(bin_counts, middle, end);
  }

  std::vector<std::vector<Branch>> paths_;  // by bin
};

}  // namespace markovrep
