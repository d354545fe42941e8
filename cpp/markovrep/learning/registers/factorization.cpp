#include "markovrep/learning/registers/factorization.hpp"

#include <algorithm>

#include "markovrep/learning/registers/marginal_likelihood.hpp"
#include "markovrep/support/portable_math.hpp"

namespace markovrep {
namespace {

constexpr double kPerStepProbability = 0.05;
constexpr double kNearUniformProbability = 0.1;
constexpr double kMaxSamplesPerCategory = 4;
// In nats per step. Less mutual information does not justify splitting the observation counts by reward bin.
constexpr double kCouplingThreshold = 0.1;

// Returns a factor with the categories of `original` and zero counts.
Factor make_empty_factor(const Factor& original, int32_t time) {
  return {.target = original.target,
          .time = time,
          .categories = original.categories,
          .counts = std::vector<int64_t>(original.categories.size())};
}

// Returns the description length of the support of `factor`, which was estimated from the data as a subset of
// `domain_size` categories.
double compute_support_cost(const Factor& factor, int64_t domain_size) {
  const auto n = static_cast<double>(domain_size);
  const auto k = static_cast<double>(factor.categories.size());
  return portable::log_binomial(n, k) + portable::log(k * (k + 1) * n / (n + 1));
}

// Returns the correction, in nats, to the pooled evidence of `factor` for a support that was estimated from the same
// data. Each category occurs at least once by construction, which penalizes the pooled model more than a model that
// splits the counts by register value. Summed over many sparse factors, that bias selects spurious memory.
// Returns 0 for a per-step factor, or if there are more than kMaxSamplesPerCategory samples per category.
double compute_support_correction(const Factor& factor) {
  const auto n = static_cast<double>(factor.total_count);
  const auto k = static_cast<double>(factor.categories.size());
  if (factor.time != kUnspecified || n > kMaxSamplesPerCategory * k) return 0;
  return portable::log_binomial(n + k - 1, k - 1) - portable::log_binomial(n - 1, k - 1) -
         CategoricalPrior::compute_log_dirichlet_weight();
}

// Returns the posterior probability of the per-step model, given that `factor` does not depend on the register.
double compute_per_step_posterior(const Factor& factor) {
  return kPerStepProbability * portable::exp(factor.per_step_evidence - factor.memoryless_evidence);
}

void update_factor_evidence(Factor& factor) {
  if (factor.categories.size() < 2) return;
  if (factor.total_count == 0) {
    // The factor was split into per-step factors, so only the prior probability of that split remains.
    factor.memoryless_evidence = portable::log(kPerStepProbability);
    return;
  }
  // Without the near-uniform component, any register would gain evidence merely by splitting uniform counts.
  const CategoricalPrior sparse_prior(length(factor.categories));
  const CategoricalPrior near_uniform_prior(length(factor.categories), true);
  const auto compute_evidence = [&](View<int64_t> counts) {
    return portable::log_add_exp(portable::log(1 - kNearUniformProbability) + sparse_prior.compute_evidence(counts),
                                 portable::log(kNearUniformProbability) + near_uniform_prior.compute_evidence(counts));
  };
  factor.pooled_evidence = compute_evidence(factor.counts);
  factor.per_step_evidence = factor.time == kUnspecified ? 0 : factor.pooled_evidence;
  for (const auto& [time, counts] : factor.counts_by_time) factor.per_step_evidence += compute_evidence(counts);
  factor.pooled_evidence += compute_support_correction(factor);
  factor.memoryless_evidence = portable::log_add_exp(portable::log(1 - kPerStepProbability) + factor.pooled_evidence,
                                                     portable::log(kPerStepProbability) + factor.per_step_evidence);
}

}  // namespace

Factorization::Factorization(const Sample& sample, const RewardTree& reward_tree,
                             const ByTarget<bool>& conditions_on_observation, bool is_time_dependent)
    : batch_(sample.batch),
      reward_tree_(reward_tree),
      conditions_on_observation_(conditions_on_observation),
      domain_sizes_{batch_.n_actions, 2, batch_.n_observations + 1} {
  detect_reward_coupling(sample.transitions);
  build_factors(sample.transitions, {});
  std::vector<bool> is_per_step;
  for (const Factor& factor : factors_) is_per_step.push_back(compute_per_step_posterior(factor) > 0.99);
  has_time_dependence_ = std::ranges::count(is_per_step, true) > 0;
  if (!is_time_dependent) return;
  // Factors that clearly depend on time are split by time step, so that the register can have an effect within each.
  for (Factor& factor : factors_) factor = make_empty_factor(factor, kUnspecified);
  build_factors(sample.transitions, is_per_step);
}

ByTarget<double> Factorization::compute_memoryless_evidence() const {
  ByTarget<double> evidence{};
  for (const Factor& factor : factors_) {
    const bool is_pooled = factor.time == kUnspecified;
    const double support_cost = is_pooled ? compute_support_cost(factor, domain_sizes_[factor.target]) : 0;
    evidence[factor.target] += factor.memoryless_evidence - support_cost;
  }
  return evidence;
}

// Compares the mutual information of reward bin and next observation, penalized for each extra parameter, with
// kCouplingThreshold in each context.
void Factorization::detect_reward_coupling(View<TransitionCount> transitions) {
  struct ContingencyTable {
    IndexMap cell_indices;
    std::vector<int64_t> counts;
    std::vector<int32_t> contexts;
  };
  // Counts by (context, action). Bit 0 of the table's index adds the reward bin, and bit 1 the next observation.
  std::array<ContingencyTable, 4> tables;
  for (const TransitionCount& transition : transitions) get_or_insert_context(transition, kObservationTarget);
  std::vector<double> excess_information(context_indices_.size());
  for (const TransitionCount& transition : transitions) {
    if (transition.count == 0) continue;
    const uint32_t code = transition.transition_code;
    const int32_t observation = get_outcome_category(kObservationTarget, batch_, code);
    if (observation == kMissingObservation) continue;
    const int32_t context = get_or_insert_context(transition, kObservationTarget);
    excess_information[context] -= kCouplingThreshold * static_cast<double>(transition.count);
    for (int i = 0; i < 4; ++i) {
      ContingencyTable& table = tables[i];
      const uint64_t key = hash_tuple(context, batch_.get_action(code), i & 1 ? batch_.get_reward_bin(code) : 0,
                                      i & 2 ? observation : 0);
      const int32_t cell = table.cell_indices.get_or_insert(key);
      table.counts.resize(table.cell_indices.size());
      table.contexts.resize(table.cell_indices.size(), context);
      table.counts[cell] += transition.count;
    }
  }
  for (int i = 0; i < 4; ++i) {
    const int sign = i == 0 || i == 3 ? 1 : -1;
    for (size_t cell = 0; cell < tables[i].counts.size(); ++cell) {
      const auto count = static_cast<double>(tables[i].counts[cell]);
      const double parameter_penalty = count > 1 ? 1.5 : 0;
      excess_information[tables[i].contexts[cell]] += sign * (count * portable::log(count) - parameter_penalty);
    }
  }
  for (const double excess : excess_information) is_reward_coupled_.push_back(excess > 0);
}

void Factorization::add_assignment(int32_t pooled_factor, int32_t category, const TransitionCount& transition,
                                   bool is_per_step) {
  const int32_t slot = slot_indices_.get_or_insert(pack_pair(pooled_factor, category));
  if (slot == length(category_index_by_slot_)) {
    Factor& pooled = factors_[pooled_factor];
    category_index_by_slot_.push_back(static_cast<int32_t>(pooled.categories.size()));
    pooled.categories.push_back(category);
    pooled.counts.push_back(0);
  }
  int32_t factor_index = pooled_factor;
  if (is_per_step) {
    // Pooled factors are inserted first, so the index of a pooled factor equals that of its variable.
    factor_index = factor_indices_.get_or_insert(pack_pair(pooled_factor, transition.time));
    if (factor_index == length(factors_))
      factors_.push_back(make_empty_factor(factors_[pooled_factor], transition.time));
  }
  Factor& factor = factors_[factor_index];
  const int32_t category_index = category_index_by_slot_[slot];
  factor.counts[category_index] += transition.count;
  factor.total_count += transition.count;
  assignments_.push_back({factor_index, category_index});
  if (factor.time != kUnspecified) return;
  std::vector<int64_t>& counts_at_time = factor.counts_by_time[transition.time];
  if (category_index >= length(counts_at_time)) counts_at_time.resize(category_index + 1);
  counts_at_time[category_index] += transition.count;
}

void Factorization::build_factors(View<TransitionCount> transitions, const std::vector<bool>& is_per_step) {
  assignments_.clear();
  assignment_offsets_.assign(1, 0);
  for (const TransitionCount& transition : transitions) {
    // `reward_condition` is a RewardTree node for the reward, and a reward bin for a coupled observation.
    const auto assign_category = [&](TargetVariable target, int32_t reward_condition, int32_t action,
                                     int32_t category) {
      const int32_t context = get_or_insert_context(transition, target);
      const int32_t variable = variable_indices_.get_or_insert(hash_tuple(context, action, reward_condition, target));
      const int32_t factor = factor_indices_.get_or_insert(pack_pair(variable, kUnspecified));
      if (factor == length(factors_)) factors_.push_back({.target = target});
      add_assignment(factor, category, transition, !is_per_step.empty() && is_per_step[factor]);
    };
    if (transition.count > 0) {
      const int32_t action = batch_.get_action(transition.transition_code);
      const int32_t reward_bin = batch_.get_reward_bin(transition.transition_code);
      const int32_t observation = get_outcome_category(kObservationTarget, batch_, transition.transition_code);
      assign_category(kActionTarget, kUnspecified, kUnspecified, action);
      for (const RewardTree::Branch& branch : reward_tree_.get_path(reward_bin)) {
        assign_category(kRewardTarget, branch.node, action, branch.side);
      }
      if (observation != kMissingObservation) {
        const bool is_coupled = is_reward_coupled_[get_or_insert_context(transition, kObservationTarget)];
        assign_category(kObservationTarget, is_coupled ? reward_bin : kUnspecified, action, observation);
      }
    }
    assignment_offsets_.push_back(assignments_.size());
  }
  for (Factor& factor : factors_) update_factor_evidence(factor);
}

}  // namespace markovrep
