#include "markovrep/learning/registers/score_trace.hpp"

#include <numeric>

#include "markovrep/learning/registers/hill_climbing.hpp"

namespace markovrep {
namespace {

constexpr int32_t kMaxValues = 6;
constexpr int32_t kMaxTimeIndex = 20;
constexpr int64_t kHillClimbingBudget = 20000;

// Replays the rules over the sample and evaluates the counts in closed form, without IncrementalEvidence.
double compute_score_from_scratch(const SearchContext& context, const RuleSet& rules) {
  const EvidenceTables& tables = context.tables;
  const RegisterStateFunction get_next_value({.registers = {rules}}, context.reward_tree);
  std::vector<std::map<int32_t, std::map<uint32_t, int64_t>>> counts(tables.factors.size());  // by value and category
  int32_t value = 0;
  for (int64_t position = 0; position < context.sample.size(); ++position) {
    const uint32_t signature = tables.signature_by_position[position];
    for (uint32_t i = tables.assignment_offsets[signature]; i < tables.assignment_offsets[signature + 1]; ++i) {
      ++counts[tables.assignments[i].factor][value][tables.assignments[i].category];
    }
    const uint32_t symbol = context.sample.symbol_by_position[position];
    value = symbol == Sample::kResetSymbol ? 0 : get_next_value(value, context.sample.input_symbols[symbol]);
  }

  ByTarget<DependenceGains> gain_sums{};
  for (const auto& [n_categories, prior_terms] : tables.prior_terms_by_category_count) {
    const CategoricalPrior prior(n_categories);
    for (size_t factor = 0; factor < counts.size(); ++factor) {
      const EvidenceTables::FactorInfo& info = tables.factors[factor];
      if (info.prior_terms != &prior_terms) continue;
      double evidence = 0;
      for (const auto& [register_value, count_by_category] : counts[factor]) {
        std::vector<int64_t> nonzero_counts;
        for (const auto& [category, count] : count_by_category) nonzero_counts.push_back(count);
        evidence += prior.compute_evidence(nonzero_counts);
      }
      const DependenceGains gains = compute_factor_gains(evidence - info.memoryless_evidence);
      for (size_t i = 0; i < gains.size(); ++i) gain_sums[info.target][i] += gains[i];
    }
  }

  RuleTable table(context.patterns, context.sample.input_symbols.size());
  table.reserve_values(kMaxValues);
  for (const Rule& rule : rules) {
    table.apply_edit({context.patterns.find_pattern(rule.mask_id, rule.pattern), rule.source, rule.target});
  }
  double score = table.compute_log_prior() + tables.memoryless_evidence;
  for (int target = 0; target < kTargetCount; ++target) {
    score += compute_target_gain(gain_sums[target], tables.fallback_gains[target]) - tables.fallback_gains[target];
  }
  return score;
}

// Draws one to three edits, which may be any that are valid for `hypothesis`.
std::vector<RuleEdit> draw_edits(Hypothesis& hypothesis, Random& random) {
  hypothesis.reserve_unused_value();
  const int32_t n_values = hypothesis.get_rule_table().get_reserved_count();
  std::vector<RuleEdit> edits(1 + random.draw_index(3));
  for (RuleEdit& edit : edits) {
    edit.pattern = static_cast<int32_t>(random.draw_index(hypothesis.get_context().patterns.size()));
    edit.source = kAnyValue + static_cast<int32_t>(random.draw_index(n_values - kAnyValue));
    edit.target = RuleEdit::kNoRule + static_cast<int32_t>(random.draw_index(n_values - RuleEdit::kNoRule));
  }
  return edits;
}

}  // namespace

std::vector<std::pair<double, double>> trace_incremental_scores(const EncodedBatch& batch,
                                                                const ModelStructure& structure, uint64_t seed,
                                                                int n_moves, Monitor& monitor) {
  std::vector<uint32_t> episode_order(batch.size());
  std::iota(episode_order.begin(), episode_order.end(), 0);
  const RewardTree reward_tree(std::vector<int64_t>(batch.n_reward_bins, 1));
  const Sample sample(batch, episode_order, length(batch.episodes.steps), kMaxTimeIndex,
                      RegisterStateFunction({}, reward_tree), true);
  const SearchContext context(sample, reward_tree, structure, kMaxValues);
  const View<uint32_t> positions = context.patterns[PatternIndex::kMatchAll].positions;
  Hypothesis hypothesis(context, {});
  HillClimber climber(hypothesis, monitor);
  Random random(seed, 0);

  std::vector<std::pair<double, double>> scores;
  const auto record_score = [&](double score) {
    scores.emplace_back(score, compute_score_from_scratch(context, hypothesis.export_rules()));
  };
  enum MoveType : uint32_t { kRollback, kCommit, kPerturbation, kHillClimbing, kMoveTypeCount };
  for (int move = 0; move < n_moves; ++move) {
    const auto move_type = static_cast<MoveType>(random.draw_index(kMoveTypeCount));
    if (move_type == kRollback) {
      // With a min_gain of 0, some evaluations are pruned partway through.
      hypothesis.evaluate_edits(draw_edits(hypothesis, random), positions, 0);
    } else if (move_type == kCommit) {
      const std::vector<RuleEdit> edits = draw_edits(hypothesis, random);
      const double predicted_score =
          hypothesis.get_score() + hypothesis.evaluate_edits(edits, positions, kNegativeInfinity);
      hypothesis.commit_edits(edits, positions);
      record_score(predicted_score);
    } else if (move_type == kPerturbation) {
      climber.perturb_rules(random);
    } else {
      climber.run_hill_climbing(hypothesis.get_operation_count() + kHillClimbingBudget);
    }
    record_score(hypothesis.get_score());
  }
  return scores;
}

}  // namespace markovrep
