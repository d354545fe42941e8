#pragma once

#include <array>

#include "markovrep/learning/registers/rules.hpp"
#include "markovrep/learning/registers/sample.hpp"

namespace markovrep {

// The patterns that a rule can match in a sample. A projection is an input symbol under a feature mask. Projections
// that match the same symbols are one pattern, represented by the one with the shortest description length.
class PatternIndex {
 public:
  struct Pattern {
    int mask_id;
    Step projection;
    std::vector<uint32_t> symbols;
    std::vector<uint32_t> positions;
  };

  // The pattern that matches every input symbol.
  static constexpr int32_t kMatchAll = 0;

  PatternIndex(const Sample& sample, const RewardTree& reward_tree, const ModelStructure& structure);

  int32_t size() const { return static_cast<int32_t>(patterns_.size()); }
  const Pattern& operator[](int32_t pattern) const { return patterns_[pattern]; }

  bool has_mask(int mask_id) const { return !pattern_by_symbol_[mask_id].empty(); }
  int32_t get_pattern(int mask_id, uint32_t symbol) const { return pattern_by_symbol_[mask_id][symbol]; }
  // Returns the masks that represent at least one pattern.
  const std::vector<int>& get_mask_ids() const { return mask_ids_; }
  int64_t get_projection_count(int mask_id) const { return projection_counts_[mask_id]; }

  // Returns IndexMap::kNotFound if `projection` matches nothing in the sample.
  int32_t find_pattern(int mask_id, const Step& projection) const;
  // Whether `general` matches every symbol that `specific` matches.
  bool subsumes_pattern(int32_t general, int32_t specific) const;

 private:
  template <class T>
  using ByMask = std::array<T, FeatureMask::kIdCount>;

  std::vector<Pattern> patterns_;
  std::vector<int> mask_ids_;
  ByMask<std::vector<int32_t>> pattern_by_symbol_;
  ByMask<std::vector<int32_t>> pattern_by_projection_;
  ByMask<IndexMap> projection_indices_;
  ByMask<int64_t> projection_counts_{};
};

}  // namespace markovrep
