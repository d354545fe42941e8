#include "markovrep/learning/registers/patterns.hpp"

#include <algorithm>

namespace markovrep {

PatternIndex::PatternIndex(const Sample& sample, const RewardTree& reward_tree, const ModelStructure& structure) {
  const auto n_symbols = static_cast<uint32_t>(sample.input_symbols.size());
  // This pass stores projection indices in pattern_by_symbol_, and the next replaces them with pattern indices.
  std::vector<int> usable_mask_ids;
  for (int mask_id = 0; mask_id < FeatureMask::kIdCount; ++mask_id) {
    const FeatureMask mask(mask_id);
    if (mask.uses_observation && !structure.conditions_on_observation) continue;
    pattern_by_symbol_[mask_id].assign(1, IndexMap::kNotFound);
    for (uint32_t symbol = 1; symbol < n_symbols; ++symbol) {
      const Step projection = mask.project_step(sample.input_symbols[symbol], reward_tree);
      pattern_by_symbol_[mask_id].push_back(projection_indices_[mask_id].get_or_insert(projection.compute_hash()));
    }
    projection_counts_[mask_id] = projection_indices_[mask_id].size();
    // A mask whose projections rarely repeat cannot support a rule.
    if (projection_counts_[mask_id] <= std::max<int64_t>(256, sample.size() / 16)) {
      usable_mask_ids.push_back(mask_id);
    } else {
      pattern_by_symbol_[mask_id] = {};
    }
  }
  std::ranges::stable_sort(usable_mask_ids, {}, [&](int mask_id) {
    return std::pair(projection_counts_[mask_id], FeatureMask(mask_id).count_fields());
  });

  IndexMap symbol_sets;
  for (const int mask_id : usable_mask_ids) {
    std::vector<int32_t>& pattern_by_symbol = pattern_by_symbol_[mask_id];
    std::vector<std::vector<uint32_t>> symbols_by_projection(projection_counts_[mask_id]);
    for (uint32_t symbol = 1; symbol < n_symbols; ++symbol) {
      symbols_by_projection[pattern_by_symbol[symbol]].push_back(symbol);
    }
    const int32_t first_new_pattern = size();
    for (std::vector<uint32_t>& symbols : symbols_by_projection) {
      uint64_t fingerprint = 0;
      for (const uint32_t symbol : symbols) fingerprint += mix_bits(symbol);
      const int32_t pattern = symbol_sets.get_or_insert(fingerprint);
      pattern_by_projection_[mask_id].push_back(pattern);
      if (pattern < size()) continue;
      const Step projection = FeatureMask(mask_id).project_step(sample.input_symbols[symbols[0]], reward_tree);
      patterns_.push_back(
          {.mask_id = mask_id, .projection = projection, .symbols = std::move(symbols), .positions = {}});
    }
    for (uint32_t symbol = 1; symbol < n_symbols; ++symbol) {
      pattern_by_symbol[symbol] = pattern_by_projection_[mask_id][pattern_by_symbol[symbol]];
    }
    if (first_new_pattern == size()) continue;
    mask_ids_.push_back(mask_id);
    for (uint32_t position = 0; position < sample.size(); ++position) {
      const int32_t pattern = pattern_by_symbol[sample.symbol_by_position[position]];
      if (pattern >= first_new_pattern) patterns_[pattern].positions.push_back(position);
    }
  }
}

int32_t PatternIndex::find_pattern(int mask_id, const Step& projection) const {
  if (!has_mask(mask_id)) return IndexMap::kNotFound;
  const int32_t index = projection_indices_[mask_id].find(projection.compute_hash());
  return index == IndexMap::kNotFound ? index : pattern_by_projection_[mask_id][index];
}

bool PatternIndex::subsumes_pattern(int32_t general, int32_t specific) const {
  const std::vector<int32_t>& pattern_by_symbol = pattern_by_symbol_[patterns_[general].mask_id];
  return std::ranges::all_of(patterns_[specific].symbols,
                             [&](uint32_t symbol) { return pattern_by_symbol[symbol] == general; });
}

}  // namespace markovrep
