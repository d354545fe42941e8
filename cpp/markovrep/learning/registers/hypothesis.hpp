#pragma once

#include <limits>

#include "markovrep/learning/registers/rule_table.hpp"
#include "markovrep/learning/registers/search_context.hpp"

namespace markovrep {

// The score of a candidate that has not been evaluated, and the gain of a pruned move.
inline constexpr double kNegativeInfinity = -std::numeric_limits<double>::infinity();

// The state of a local search: the rules of one register, its value at every position of the sample, and its score.
// The score is the unnormalized log posterior: the evidence of the sample plus the log prior of the rules.
class Hypothesis {
 public:
  // Omits the `rules` that match nothing in the sample.
  Hypothesis(const SearchContext& context, const RuleSet& rules);

  const SearchContext& get_context() const { return context_; }
  const RuleTable& get_rule_table() const { return rule_table_; }
  double get_score() const { return score_; }
  // Returns the rules with their register values relabelled consecutively.
  RuleSet export_rules() const;
  // Returns the evidence that the register adds for rewards and observations, excluding the behavior policy's actions.
  double compute_outcome_gain() const {
    return evidence_.compute_gain(kRewardTarget) + evidence_.compute_gain(kObservationTarget);
  }

  // Returns the register value before the input symbol at `position`.
  uint8_t get_value(uint32_t position) const { return values_[position]; }
  // Returns a value that no rule refers to, or kAnyValue if the context's `max_values` are in use.
  int32_t reserve_unused_value();

  // Returns the change in score that `edits` would cause, or kNegativeInfinity if it is clearly below `min_gain`.
  // `positions` must be sorted, and include every position at which the edited rules first diverge from the current.
  double evaluate_edits(View<RuleEdit> edits, View<uint32_t> positions, double min_gain);
  // Returns the number of positions whose value the last evaluate_edits changed.
  int64_t get_reassigned_count() const { return n_reassigned_; }
  // `positions` is as in evaluate_edits.
  void commit_edits(View<RuleEdit> edits, View<uint32_t> positions);

  // A deterministic proxy for running time. One operation takes roughly a nanosecond.
  int64_t get_operation_count() const {
    return operation_count_ + evidence_.get_operation_count() + rule_table_.get_operation_count();
  }

 private:
  void reserve_values(int32_t n_values);
  // Applies the edited rules from `position` until the register value equals the stored one, and returns that position.
  template <bool kStoresValues>
  uint32_t propagate_change(uint32_t position);

  const SearchContext& context_;
  RuleTable rule_table_;
  IncrementalEvidence evidence_;
  std::vector<uint8_t> values_;  // by position
  double score_ = 0;
  double log_prior_ = 0;
  int64_t operation_count_ = 0;
  int64_t n_reassigned_ = 0;
};

// The rules of one register, with their model structure and score.
struct ScoredRules {
  static ScoredRules from_hypothesis(const Hypothesis& hypothesis) {
    return {.structure = hypothesis.get_context().structure,
            .rules = hypothesis.export_rules(),
            .n_values = hypothesis.get_rule_table().get_used_count(),
            .score = hypothesis.get_score(),
            .outcome_gain = hypothesis.compute_outcome_gain()};
  }

  ModelStructure structure;
  RuleSet rules;
  int32_t n_values = 1;
  double score = kNegativeInfinity;
  double outcome_gain = 0;
};

}  // namespace markovrep
