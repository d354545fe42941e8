#pragma once

#include "markovrep/learning/registers/evidence.hpp"
#include "markovrep/learning/registers/patterns.hpp"

namespace markovrep {

// Read-only data shared by all searches with one model structure on one sample.
struct SearchContext {
  SearchContext(const Sample& source, const RewardTree& tree, const ModelStructure& model_structure,
                int32_t value_limit);

  const Sample& sample;
  const RewardTree& reward_tree;
  ModelStructure structure;
  int32_t max_values;  // of the register
  PatternIndex patterns;
  EvidenceTables tables;
};

}  // namespace markovrep
