#include "markovrep/learning/registers/alternatives.hpp"

#include "markovrep/learning/registers/hill_climbing.hpp"

namespace markovrep {
namespace {

constexpr size_t kMaxAlternatives = 6;
constexpr double kMaxLogPosteriorGap = 8;  // in nats
constexpr double kMinReassignedFraction = 0.03;

uint64_t hash_value_sequence(const Hypothesis& hypothesis) {
  uint64_t hash = 0;
  for (uint32_t position = 0; position < hypothesis.get_context().sample.size(); ++position) {
    hash = mix_bits(hash + hypothesis.get_value(position) + 1);
  }
  return hash;
}

}  // namespace

std::vector<ScoredRules> find_alternative_models(const SearchContext& context, const RuleSet& best_rules,
                                                 int64_t operation_limit, Monitor& monitor) {
  Hypothesis best(context, best_rules);
  const auto min_reassigned = static_cast<int64_t>(kMinReassignedFraction * static_cast<double>(context.sample.size()));
  const std::vector<HillClimber::Move> moves =
      HillClimber(best, monitor).find_near_optimal_moves(kMaxLogPosteriorGap, min_reassigned, operation_limit);
  std::vector<ScoredRules> alternatives;
  IndexMap value_sequences;
  int64_t operation_count = 0;
  for (const HillClimber::Move& move : moves) {
    if (alternatives.size() == kMaxAlternatives || operation_count > operation_limit) break;
    Hypothesis alternative = best;
    alternative.commit_edits(move.edits, context.patterns[PatternIndex::kMatchAll].positions);
    operation_count += 4 * context.sample.size();
    if (value_sequences.get_or_insert(hash_value_sequence(alternative)) == length(alternatives)) {
      alternatives.push_back(ScoredRules::from_hypothesis(alternative));
    }
  }
  return alternatives;
}

}  // namespace markovrep
