#pragma once

#include <functional>
#include <map>

#include "markovrep/learning/registers/feature_mask.hpp"
#include "markovrep/support/index_map.hpp"

namespace markovrep {

// As a rule's source, matches every register value. As its target, leaves the value unchanged.
inline constexpr int32_t kAnyValue = -1;
inline constexpr int32_t kMaxRegisterValues = 255;

// Sets the register to `target` if its value is `source` and the step, projected by `mask_id`, equals `pattern`.
struct Rule {
  int mask_id;
  Step pattern;
  int32_t source;
  int32_t target;
};

// Of several matching rules, the one with the highest priority applies. Rules are ordered by their number of fields,
// then by whether `source` is a specific value. The result is positive.
inline uint16_t compute_rule_priority(int mask_id, int32_t source) {
  const int specificity = 2 * FeatureMask(mask_id).count_fields() + (source != kAnyValue);
  return static_cast<uint16_t>(1 + specificity * FeatureMask::kIdCount + mask_id);
}

// The variables besides the register values on which predictions may be conditioned.
struct ModelStructure {
  bool conditions_on_observation;  // if false, the register values alone are the state
  bool is_time_dependent;          // whether the effect of a register may differ between time steps

  bool operator==(const ModelStructure&) const = default;
};

// The rules of one register, which starts at 0 and keeps its value unless a rule matches. The description-length prior
// favours few rules, and they generalize to steps that are absent from the data.
using RuleSet = std::vector<Rule>;

// Registers that are updated in parallel. Each models the dependence that the preceding ones leave unexplained.
struct RegisterRules {
  static constexpr size_t kMaxRegisters = 3;

  bool conditions_on_observation = true;
  bool can_condition_on_observation = true;  // whether the limit on states allows it
  std::vector<RuleSet> registers;
  double log_posterior_gap = 0;  // in nats, relative to the best model found
};

// The StateFunction of a RegisterRules. A state packs one byte per register.
class RegisterStateFunction {
 public:
  RegisterStateFunction(const RegisterRules& register_rules, const RewardTree& reward_tree);
  int32_t operator()(int32_t state, const Step& step) const;

 private:
  struct RuleType {
    int mask_id;
    bool has_specific_source;
  };
  struct RuleIndex {
    IndexMap rule_indices;
    std::vector<int32_t> targets;
    std::map<uint16_t, RuleType, std::greater<>> types_by_priority;
  };

  int32_t compute_next_value(const RuleIndex& index, int32_t value, const Step& step) const;

  const RewardTree& reward_tree_;
  std::vector<RuleIndex> registers_;
};

}  // namespace markovrep
