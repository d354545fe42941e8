#include "markovrep/learning/registers/rules.hpp"

#include "markovrep/automata/automaton.hpp"

namespace markovrep {
namespace {

uint64_t compute_rule_key(int mask_id, const Step& pattern, int32_t source) {
  return pattern.compute_hash() ^ mix_bits(pack_pair(mask_id, source));
}

}  // namespace

RegisterStateFunction::RegisterStateFunction(const RegisterRules& register_rules, const RewardTree& reward_tree)
    : reward_tree_(reward_tree) {
  for (const RuleSet& rules : register_rules.registers) {
    RuleIndex& index = registers_.emplace_back();
    for (const Rule& rule : rules) {
      const uint64_t key = compute_rule_key(rule.mask_id, rule.pattern, rule.source);
      if (index.rule_indices.get_or_insert(key) == length(index.targets)) index.targets.push_back(rule.target);
      const uint16_t priority = compute_rule_priority(rule.mask_id, rule.source);
      index.types_by_priority[priority] = {rule.mask_id, rule.source != kAnyValue};
    }
  }
}

int32_t RegisterStateFunction::operator()(int32_t state, const Step& step) const {
  int32_t next_state = 0;
  for (size_t i = 0; i < registers_.size(); ++i) {
    const int32_t value = state == kStartState ? 0 : (state >> 8 * i) & 255;
    next_state |= compute_next_value(registers_[i], value, step) << 8 * i;
  }
  return next_state;
}

int32_t RegisterStateFunction::compute_next_value(const RuleIndex& index, int32_t value, const Step& step) const {
  for (const auto& [priority, type] : index.types_by_priority) {
    const Step pattern = FeatureMask(type.mask_id).project_step(step, reward_tree_);
    const int32_t source = type.has_specific_source ? value : kAnyValue;
    const int32_t rule = index.rule_indices.find(compute_rule_key(type.mask_id, pattern, source));
    if (rule != IndexMap::kNotFound) return index.targets[rule] == kAnyValue ? value : index.targets[rule];
  }
  return value;
}

}  // namespace markovrep
