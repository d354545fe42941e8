#include "markovrep/learning/registers/search_context.hpp"

namespace markovrep {
namespace {

// The largest loss of evidence, in nats, at which a target variable is still conditioned on the observation.
constexpr double kMaxConditioningLoss = 50;
constexpr double kMaxConditioningLossPerStep = 0.05;

// Conditioning on the observation must not penalize target variables that are independent of it, so each can fall back
// to the unconditioned model. If that model is far better, conditioning would make the counts too sparse to detect any
// memory, and the variable's factors omit the observation.
EvidenceTables build_evidence_tables(const Sample& sample, const RewardTree& reward_tree,
                                     const ModelStructure& structure) {
  const auto build_factorization = [&](const ByTarget<bool>& conditions_on_observation) {
    return Factorization(sample, reward_tree, conditions_on_observation, structure.is_time_dependent);
  };
  const Factorization unconditioned = build_factorization({false, false, false});
  const ByTarget<double> fallback_evidence = unconditioned.compute_memoryless_evidence();
  if (!structure.conditions_on_observation) return {unconditioned, sample, fallback_evidence};

  ByTarget<bool> is_conditioned = {true, true, true};
  const Factorization conditioned = build_factorization(is_conditioned);
  const ByTarget<double> conditioned_evidence = conditioned.compute_memoryless_evidence();
  const double max_loss =
      std::max(kMaxConditioningLoss, kMaxConditioningLossPerStep * static_cast<double>(sample.size()));
  for (int target = 0; target < kTargetCount; ++target) {
    is_conditioned[target] = fallback_evidence[target] - conditioned_evidence[target] < max_loss;
  }
  if (std::ranges::count(is_conditioned, false) == 0) return {conditioned, sample, fallback_evidence};
  return {build_factorization(is_conditioned), sample, fallback_evidence};
}

}  // namespace

SearchContext::SearchContext(const Sample& source, const RewardTree& tree, const ModelStructure& model_structure,
                             int32_t value_limit)
    : sample(source),
      reward_tree(tree),
      structure(model_structure),
      max_values(value_limit),
      patterns(source, tree, model_structure),
      tables(build_evidence_tables(source, tree, model_structure)) {}

}  // namespace markovrep
