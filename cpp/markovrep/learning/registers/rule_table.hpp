#pragma once

#include "markovrep/learning/registers/patterns.hpp"

namespace markovrep {

// A rule whose pattern is an index into a PatternIndex. As an edit, it sets the target of (pattern, source), or removes
// that rule if `target` is kNoRule.
struct RuleEdit {
  static constexpr int32_t kNoRule = -2;

  int32_t pattern;
  int32_t source;
  int32_t target;
};

// The rules of one register, with their transition table and prior. Edits form a transaction that ends with
// commit_edits or rollback_edits.
class RuleTable {
 public:
  RuleTable(const PatternIndex& patterns, size_t n_symbols);

  void reserve_values(int32_t n_values);
  int32_t get_reserved_count() const { return n_reserved_values_; }

  // Returns the next register value, indexed by value * n_symbols + symbol.
  const uint8_t* get_next_values() const { return next_values_.data(); }
  int32_t get_target(int32_t pattern, int32_t source) const { return targets_[get_slot(pattern, source)]; }
  bool has_rule(int32_t pattern, int32_t source) const { return get_target(pattern, source) != RuleEdit::kNoRule; }
  const std::vector<RuleEdit>& get_committed_rules() const { return committed_rules_; }
  bool is_value_used(int32_t value) const { return value == 0 || reference_counts_[value] > 0; }
  int32_t get_used_count() const { return n_used_values_; }

  // Returns the negative description length of the rules, in nats.
  double compute_log_prior() const;

  void apply_edit(const RuleEdit& edit);
  void commit_edits();
  void rollback_edits();

  int64_t get_operation_count() const { return operation_count_; }

 private:
  struct SavedTransition {
    uint32_t index;
    uint16_t priority;
    uint8_t next_value;
  };

  size_t get_slot(int32_t pattern, int32_t source) const {
    return static_cast<size_t>(source + 1) * patterns_.size() + pattern;
  }
  void store_rule(const RuleEdit& edit);
  void update_reference_count(int32_t value, int32_t delta);
  void recompute_transition(int32_t value, uint32_t symbol);

  const PatternIndex& patterns_;
  uint32_t n_symbols_;
  int32_t n_reserved_values_ = 0;
  int32_t n_used_values_ = 1;
  std::vector<std::int16_t> targets_;      // by (source, pattern)
  std::vector<uint8_t> next_values_;       // by (value, symbol)
  std::vector<uint16_t> priorities_;       // by (value, symbol): of the rule that applies, or 0
  std::vector<int32_t> reference_counts_;  // by value
  // By mask, and by whether the source is a specific value.
  std::array<std::array<int32_t, 2>, FeatureMask::kIdCount> rule_counts_{};
  std::vector<RuleEdit> committed_rules_;
  std::vector<RuleEdit> rule_undo_log_;
  std::vector<SavedTransition> transition_undo_log_;
  int64_t operation_count_ = 0;
};

}  // namespace markovrep
