#include "markovrep/learning/registers/hypothesis.hpp"

namespace markovrep {
namespace {

// In nats. The partial gain of a correct edit drops below -kPruningMargin with probability about exp(-kPruningMargin).
constexpr double kPruningMargin = 10;

}  // namespace

Hypothesis::Hypothesis(const SearchContext& context, const RuleSet& rules)
    : context_(context),
      rule_table_(context.patterns, context.sample.input_symbols.size()),
      evidence_(context.tables),
      values_(context.sample.size() + 1) {
  reserve_values(1);
  const std::vector<int32_t>& counts = context.tables.signature_counts;
  for (uint32_t signature = 0; signature < counts.size(); ++signature) {
    evidence_.add_steps(signature, 0, counts[signature]);
  }
  std::vector<RuleEdit> edits;
  for (const Rule& rule : rules) {
    const int32_t pattern = context.patterns.find_pattern(rule.mask_id, rule.pattern);
    if (pattern == IndexMap::kNotFound) continue;
    reserve_values(std::max(rule.source, rule.target) + 1);
    edits.push_back({pattern, rule.source, rule.target});
  }
  evidence_.commit_updates();
  commit_edits(edits, context.patterns[PatternIndex::kMatchAll].positions);
}

void Hypothesis::reserve_values(int32_t n_values) {
  if (n_values <= rule_table_.get_reserved_count()) return;
  rule_table_.reserve_values(n_values);
  evidence_.reserve_values(n_values);
}

int32_t Hypothesis::reserve_unused_value() {
  if (rule_table_.get_used_count() >= context_.max_values) return kAnyValue;
  int32_t value = 1;
  while (value < rule_table_.get_reserved_count() && rule_table_.is_value_used(value)) ++value;
  reserve_values(value + 1);
  return value;
}

RuleSet Hypothesis::export_rules() const {
  std::vector<int32_t> labels;
  int32_t next_label = 0;
  for (int32_t value = 0; value < rule_table_.get_reserved_count(); ++value) {
    labels.push_back(next_label);
    next_label += rule_table_.is_value_used(value);
  }
  const auto relabel_value = [&](int32_t value) { return value == kAnyValue ? value : labels[value]; };
  RuleSet rules;
  for (const RuleEdit& rule : rule_table_.get_committed_rules()) {
    const PatternIndex::Pattern& pattern = context_.patterns[rule.pattern];
    rules.push_back({pattern.mask_id, pattern.projection, relabel_value(rule.source), relabel_value(rule.target)});
  }
  return rules;
}

template <bool kStoresValues>
uint32_t Hypothesis::propagate_change(uint32_t position) {
  const uint8_t* next_values = rule_table_.get_next_values();
  const uint32_t* symbols = context_.sample.symbol_by_position.data();
  const uint32_t* signatures = context_.tables.signature_by_position.data();
  const size_t n_symbols = context_.sample.input_symbols.size();
  uint8_t value = next_values[values_[position] * n_symbols + symbols[position]];
  for (++position; value != values_[position]; ++position) {
    evidence_.reassign_step(signatures[position], values_[position], value);
    if constexpr (kStoresValues) values_[position] = value;
    value = next_values[value * n_symbols + symbols[position]];
  }
  return position;
}

double Hypothesis::evaluate_edits(View<RuleEdit> edits, View<uint32_t> positions, double min_gain) {
  for (const RuleEdit& edit : edits) rule_table_.apply_edit(edit);
  const double prior_gain = rule_table_.compute_log_prior() - log_prior_;
  const double old_evidence = score_ - log_prior_;
  int64_t n_reassigned = 0;
  int64_t next_check_count = 64;
  uint32_t resume_position = 0;
  size_t index = 0;
  bool is_pruned = false;
  for (; index < positions.size() && !is_pruned; ++index) {
    if (positions[index] < resume_position) continue;
    resume_position = propagate_change<false>(positions[index]);
    n_reassigned += resume_position - positions[index] - 1;
    if (n_reassigned < next_check_count) continue;
    // Early stopping: at geometric intervals, extrapolate an optimistic gain from the positions processed so far.
    next_check_count = 3 * n_reassigned;
    const size_t n_processed = std::ranges::lower_bound(positions, resume_position) - positions.begin();
    const double processed_fraction = static_cast<double>(n_processed) / static_cast<double>(positions.size());
    if (processed_fraction < 0.5) {
      const double optimistic_gain = (evidence_.compute_total() - old_evidence + kPruningMargin) / processed_fraction;
      is_pruned = optimistic_gain + prior_gain < std::min(min_gain, min_gain / 2);
    }
  }
  double gain = kNegativeInfinity;
  if (!is_pruned) gain = n_reassigned == 0 ? prior_gain : evidence_.compute_total() - old_evidence + prior_gain;
  evidence_.rollback_updates();
  rule_table_.rollback_edits();
  operation_count_ += 30 + static_cast<int64_t>(index) + 2 * n_reassigned;
  n_reassigned_ = n_reassigned;
  return gain;
}

void Hypothesis::commit_edits(View<RuleEdit> edits, View<uint32_t> positions) {
  for (const RuleEdit& edit : edits) rule_table_.apply_edit(edit);
  uint32_t resume_position = 0;
  for (const uint32_t position : positions) {
    if (position < resume_position) continue;
    resume_position = propagate_change<true>(position);
    operation_count_ += 2 * (resume_position - position);
  }
  rule_table_.commit_edits();
  evidence_.commit_updates();
  log_prior_ = rule_table_.compute_log_prior();
  score_ = evidence_.compute_total() + log_prior_;
}

}  // namespace markovrep
