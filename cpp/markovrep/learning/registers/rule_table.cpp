#include "markovrep/learning/registers/rule_table.hpp"

#include "markovrep/support/portable_math.hpp"

namespace markovrep {
namespace {

// The fixed description length, in nats, of each rule type that is used.
constexpr double kRuleTypeCost = 1.5;

double get_log_factorial(int64_t n) {
  static const std::vector<double> table = [] {
    std::vector<double> values;
    for (double i = 0; i < 4096; ++i) values.push_back(portable::log_gamma(i + 1));
    return values;
  }();
  return n < length(table) ? table[n] : portable::log_gamma(static_cast<double>(n) + 1);
}

}  // namespace

RuleTable::RuleTable(const PatternIndex& patterns, size_t n_symbols)
    : patterns_(patterns), n_symbols_(static_cast<uint32_t>(n_symbols)) {}

void RuleTable::reserve_values(int32_t n_values) {
  targets_.resize(get_slot(0, n_values), RuleEdit::kNoRule);
  next_values_.resize(size_t{n_symbols_} * n_values);
  priorities_.resize(next_values_.size());
  reference_counts_.resize(n_values);
  for (; n_reserved_values_ < n_values; ++n_reserved_values_) {
    for (uint32_t symbol = 1; symbol < n_symbols_; ++symbol) recompute_transition(n_reserved_values_, symbol);
  }
}

// For each rule type, the code states the number of rules, which subset of the possible rules they are, and their
// targets. A complete table therefore costs only its targets. Permuting the nonzero values gives an equivalent
// register, so the log of the number of permutations is subtracted.
double RuleTable::compute_log_prior() const {
  const double target_cost = get_log_factorial(n_used_values_) - get_log_factorial(n_used_values_ - 1);
  double cost = -get_log_factorial(n_used_values_ - 1);
  for (const int mask_id : patterns_.get_mask_ids()) {
    for (const int has_specific_source : {0, 1}) {
      const int64_t n_rules = rule_counts_[mask_id][has_specific_source];
      if (n_rules == 0) continue;
      const int64_t n_sources = has_specific_source ? n_used_values_ : 1;
      const int64_t n_possible = std::max(n_rules, patterns_.get_projection_count(mask_id) * n_sources);
      const double subset_cost =
          get_log_factorial(n_possible) - get_log_factorial(n_rules) - get_log_factorial(n_possible - n_rules);
      cost += kRuleTypeCost + get_log_factorial(n_rules + 1) - get_log_factorial(n_rules - 1);
      cost += subset_cost + static_cast<double>(n_rules) * target_cost;
    }
  }
  return -cost;
}

void RuleTable::recompute_transition(int32_t value, uint32_t symbol) {
  const size_t index = size_t{n_symbols_} * value + symbol;
  priorities_[index] = 0;
  next_values_[index] = static_cast<uint8_t>(value);
  for (const int mask_id : patterns_.get_mask_ids()) {
    const int32_t pattern = patterns_.get_pattern(mask_id, symbol);
    for (const int32_t source : {kAnyValue, value}) {
      const int32_t target = get_target(pattern, source);
      if (target == RuleEdit::kNoRule) continue;
      const uint16_t priority = compute_rule_priority(patterns_[pattern].mask_id, source);
      if (priority < priorities_[index]) continue;
      priorities_[index] = priority;
      next_values_[index] = static_cast<uint8_t>(target == kAnyValue ? value : target);
    }
  }
  operation_count_ += length(patterns_.get_mask_ids());
}

void RuleTable::update_reference_count(int32_t value, int32_t delta) {
  if (value <= 0) return;
  n_used_values_ -= is_value_used(value);
  reference_counts_[value] += delta;
  n_used_values_ += is_value_used(value);
}

void RuleTable::store_rule(const RuleEdit& edit) {
  const int32_t old_target =
      std::exchange(targets_[get_slot(edit.pattern, edit.source)], static_cast<std::int16_t>(edit.target));
  const int32_t count_delta = (edit.target != RuleEdit::kNoRule) - (old_target != RuleEdit::kNoRule);
  rule_counts_[patterns_[edit.pattern].mask_id][edit.source != kAnyValue] += count_delta;
  update_reference_count(edit.source, count_delta);
  update_reference_count(old_target, -1);
  update_reference_count(edit.target, 1);
}

void RuleTable::apply_edit(const RuleEdit& edit) {
  rule_undo_log_.push_back({edit.pattern, edit.source, get_target(edit.pattern, edit.source)});
  store_rule(edit);
  const PatternIndex::Pattern& pattern = patterns_[edit.pattern];
  const uint16_t priority = compute_rule_priority(pattern.mask_id, edit.source);
  const int32_t first_value = edit.source == kAnyValue ? 0 : edit.source;
  const int32_t end_value = edit.source == kAnyValue ? n_reserved_values_ : edit.source + 1;
  for (int32_t value = first_value; value < end_value; ++value) {
    for (const uint32_t symbol : pattern.symbols) {
      const uint32_t index = n_symbols_ * value + symbol;
      if (priorities_[index] > priority) continue;
      transition_undo_log_.push_back({index, priorities_[index], next_values_[index]});
      if (edit.target == RuleEdit::kNoRule) {
        recompute_transition(value, symbol);
      } else {
        priorities_[index] = priority;
        next_values_[index] = static_cast<uint8_t>(edit.target == kAnyValue ? value : edit.target);
      }
    }
    operation_count_ += length(pattern.symbols);
  }
}

void RuleTable::commit_edits() {
  for (const RuleEdit& edit : rule_undo_log_) {
    std::erase_if(committed_rules_,
                  [&](const RuleEdit& rule) { return rule.pattern == edit.pattern && rule.source == edit.source; });
    const int32_t target = get_target(edit.pattern, edit.source);
    if (target != RuleEdit::kNoRule) committed_rules_.push_back({edit.pattern, edit.source, target});
  }
  rule_undo_log_.clear();
  transition_undo_log_.clear();
}

void RuleTable::rollback_edits() {
  for (; !transition_undo_log_.empty(); transition_undo_log_.pop_back()) {
    const SavedTransition saved = transition_undo_log_.back();
    priorities_[saved.index] = saved.priority;
    next_values_[saved.index] = saved.next_value;
  }
  for (; !rule_undo_log_.empty(); rule_undo_log_.pop_back()) store_rule(rule_undo_log_.back());
}

}  // namespace markovrep
