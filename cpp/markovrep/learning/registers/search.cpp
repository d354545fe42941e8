#include "markovrep/learning/registers/search.hpp"

#include <numeric>

#include "markovrep/learning/registers/alternatives.hpp"
#include "markovrep/learning/registers/hill_climbing.hpp"
#include "markovrep/learning/registers/multi_start.hpp"
#include "markovrep/learning/registers/residual_dependence.hpp"

namespace markovrep {
namespace {

constexpr int64_t kMinSampleSize = 1024;  // in steps
constexpr int64_t kSampleGrowthFactor = 4;
// In steps, scaled by the effort. On a small sample, a multi-start search is cheap enough to run without a sign of
// residual dependence.
constexpr double kSmallSampleSize = 32768;
constexpr double kMaxMultiStartSampleSize = 131072;

// The operation budget of one candidate in one stage, at effort 1.
constexpr double kBaseOperations = 1e7;
constexpr double kOperationsPerStep = 1.4e3;
// With more input symbols than this, the tables exceed the CPU cache and each operation takes longer.
constexpr double kMaxCachedSymbols = 8192;
constexpr double kMaxFailedPerturbations = 20;
// The fraction of kBaseOperations and of kMaxFailedPerturbations for samples other than the final one.
constexpr double kIntermediateBudgetFraction = 0.3;

constexpr double kImprovementThreshold = 5;       // in nats
constexpr double kNegligibleResidualRatio = 0.1;  // relative to the register's outcome gain

RegisterRules collect_register_rules(View<ScoredRules> registers) {
  RegisterRules register_rules;
  for (const ScoredRules& scored : registers) register_rules.registers.push_back(scored.rules);
  return register_rules;
}

class RegisterSearch {
 public:
  RegisterSearch(const EncodedBatch& batch, const RewardTree& reward_tree, const SearchOptions& options,
                 Monitor& monitor)
      : batch_(batch), reward_tree_(reward_tree), options_(options), monitor_(monitor), episode_order_(batch.size()) {
    std::iota(episode_order_.begin(), episode_order_.end(), 0);
    Random(options.seed, 0).shuffle(episode_order_);
    const int64_t n_steps = length(batch.episodes.steps);
    sample_sizes_ = {std::min(n_steps, static_cast<int64_t>(kMaxSampleSize * options.effort))};
    while (sample_sizes_[0] / kSampleGrowthFactor >= kMinSampleSize) {
      sample_sizes_.insert(sample_sizes_.begin(), sample_sizes_[0] / kSampleGrowthFactor);
    }
    is_small_dataset_ = is_within_limit(n_steps, kSmallSampleSize);
  }

  std::vector<RegisterRules> find_models() {
    ScoredRules first_register = find_first_register();
    std::vector<ScoredRules> registers = extend_registers(first_register);
    // The second register on its own may be a better first register.
    if (registers.size() > 1) {
      const Sample sample = build_sample(sample_sizes_.back());
      const SearchContext context = build_context(sample, first_register.structure);
      const ScoredRules standalone = ScoredRules::from_hypothesis(optimize_rules(context, registers[1].rules));
      if (standalone.score > first_register.score + kImprovementThreshold) {
        first_register = standalone;
        registers = extend_registers(first_register);
      }
    }
    const bool conditions_on_observation = first_register.structure.conditions_on_observation;
    RegisterRules best_model = collect_register_rules(registers);
    best_model.conditions_on_observation = conditions_on_observation;
    best_model.can_condition_on_observation = batch_.n_observations > 1 && compute_max_values(true, registers) > 0;
    std::vector<RegisterRules> models{best_model};
    for (const ScoredRules& alternative : find_alternatives(first_register)) {
      const View<ScoredRules> later_registers = View<ScoredRules>(registers).subspan(1);
      if (alternative.n_values > compute_max_values(conditions_on_observation, later_registers)) continue;
      RegisterRules& model = models.emplace_back(best_model);
      model.registers[0] = alternative.rules;
      model.can_condition_on_observation &= alternative.n_values <= first_register.n_values;
      model.log_posterior_gap = first_register.score - alternative.score;
    }
    return models;
  }

 private:
  // Forward selection: each further register is fitted with the preceding ones fixed.
  std::vector<ScoredRules> extend_registers(const ScoredRules& first_register) {
    if (first_register.rules.empty()) return {};
    std::vector<ScoredRules> registers{first_register};
    const int64_t sample_size =
        *std::ranges::find_if(sample_sizes_.rbegin(), sample_sizes_.rend() - 1,
                              [&](int64_t size) { return is_within_limit(size, kMaxMultiStartSampleSize); });
    while (registers.size() < RegisterRules::kMaxRegisters && (is_small_dataset_ || has_residual_dependence_)) {
      const ScoredRules next_register = run_multi_start(build_sample(sample_size, registers), {}, true, registers)[0];
      if (next_register.outcome_gain <= 0 || next_register.rules.empty()) break;
      registers.push_back(next_register);
    }
    return registers;
  }

  // For a large dataset, the larger samples mostly serve as validation: the multi-start search is repeated only while
  // the best register leaves residual dependence.
  ScoredRules find_first_register() {
    std::vector<ScoredRules> survivors;
    bool improved = true;
    for (const int64_t sample_size : sample_sizes_) {
      const Sample sample = build_sample(sample_size);
      const bool is_final_sample = sample_size == sample_sizes_.back();
      bool needs_search = is_small_dataset_ || survivors.empty();
      if (!needs_search) {
        const double residual = refit_and_measure_residual(survivors[0], sample);
        const double outcome_gain = survivors[0].outcome_gain;
        has_residual_dependence_ = residual > (improved ? 0 : kNegligibleResidualRatio * outcome_gain);
        const bool is_cheap_retry = outcome_gain <= 0 && is_within_limit(sample_size, kSmallSampleSize);
        needs_search =
            is_within_limit(sample_size, kMaxMultiStartSampleSize) && (has_residual_dependence_ || is_cheap_retry);
      }
      if (needs_search) {
        const double previous_score = survivors.empty() ? kNegativeInfinity : survivors[0].score;
        survivors = run_multi_start(sample, survivors, is_final_sample);
        improved = survivors[0].score > previous_score + kImprovementThreshold;
        if (improved && !is_small_dataset_ && is_final_sample) {
          has_residual_dependence_ = refit_and_measure_residual(survivors[0], sample) > 0;
        }
      }
      monitor_.report_progress(0.9 * static_cast<double>(sample_size) / static_cast<double>(sample_sizes_.back()));
    }
    return survivors[0];
  }

  std::vector<ScoredRules> run_multi_start(const Sample& sample, const std::vector<ScoredRules>& warm_starts,
                                           bool is_final_sample, View<ScoredRules> fixed_registers = {}) {
    const bool is_first_register = fixed_registers.empty();
    const bool can_omit_observation = batch_.n_observations > 1 && !options_.requires_observation;
    MultiStartSearch search(sample, reward_tree_, compute_operation_budget(sample, is_final_sample), options_.seed,
                            options_.n_threads, monitor_);
    for (const bool conditions_on_observation : {true, false}) {
      const bool is_allowed = is_first_register
                                  ? conditions_on_observation || can_omit_observation
                                  : conditions_on_observation == fixed_registers[0].structure.conditions_on_observation;
      const int32_t max_values = compute_max_values(conditions_on_observation, fixed_registers);
      if (is_allowed && max_values > 0) {
        search.add_candidates(conditions_on_observation, max_values, warm_starts, is_first_register);
      }
    }
    const double budget_fraction = is_final_sample ? 1 : kIntermediateBudgetFraction;
    return search.run_search(static_cast<int>(kMaxFailedPerturbations * budget_fraction * options_.effort));
  }

  std::vector<ScoredRules> find_alternatives(const ScoredRules& best) {
    if (!is_small_dataset_ || best.rules.empty() || best.outcome_gain <= 0) return {};
    const Sample sample = build_sample(sample_sizes_.back());
    return find_alternative_models(build_context(sample, best.structure), best.rules,
                                   compute_operation_budget(sample, true), monitor_);
  }

  // Updates `scored` by hill climbing on `sample`, and returns its residual dependence in nats.
  double refit_and_measure_residual(ScoredRules& scored, const Sample& sample) {
    const SearchContext context = build_context(sample, scored.structure);
    const Hypothesis hypothesis = optimize_rules(context, scored.rules);
    scored = ScoredRules::from_hypothesis(hypothesis);
    return measure_residual_dependence(hypothesis, options_.n_threads, monitor_);
  }

  Hypothesis optimize_rules(const SearchContext& context, const RuleSet& initial_rules) {
    Hypothesis hypothesis(context, initial_rules);
    const int64_t operation_limit = hypothesis.get_operation_count() + compute_operation_budget(context.sample, true);
    HillClimber(hypothesis, monitor_).run_hill_climbing(operation_limit);
    return hypothesis;
  }

  SearchContext build_context(const Sample& sample, const ModelStructure& structure) const {
    return {sample, reward_tree_, structure, compute_max_values(structure.conditions_on_observation)};
  }

  Sample build_sample(int64_t n_steps, View<ScoredRules> fixed_registers = {}) const {
    const bool includes_actions = length(fixed_registers) >= options_.n_action_free_registers;
    return Sample(batch_, episode_order_, n_steps, options_.max_time_index,
                  RegisterStateFunction(collect_register_rules(fixed_registers), reward_tree_), includes_actions);
  }

  int64_t compute_operation_budget(const Sample& sample, bool is_final_sample) const {
    const double base_operations = kBaseOperations * (is_final_sample ? 1 : kIntermediateBudgetFraction);
    const double step_operations = kOperationsPerStep * static_cast<double>(sample.size());
    const double cache_slowdown = 1 + static_cast<double>(sample.input_symbols.size()) / kMaxCachedSymbols;
    return static_cast<int64_t>(options_.effort * (base_operations + step_operations) / cache_slowdown);
  }

  // Returns how many values another register can have without exceeding `max_states`.
  int32_t compute_max_values(bool conditions_on_observation, View<ScoredRules> fixed_registers = {}) const {
    int64_t max_values = options_.max_states / (conditions_on_observation ? batch_.n_observations : 1);
    for (const ScoredRules& scored : fixed_registers) max_values /= scored.n_values;
    return static_cast<int32_t>(std::min<int64_t>(max_values, kMaxRegisterValues));
  }

  bool is_within_limit(int64_t n_steps, double limit_at_unit_effort) const {
    return static_cast<double>(n_steps) <= limit_at_unit_effort * options_.effort;
  }

  const EncodedBatch& batch_;
  const RewardTree& reward_tree_;
  const SearchOptions& options_;
  Monitor& monitor_;
  std::vector<uint32_t> episode_order_;
  std::vector<int64_t> sample_sizes_;  // increasing
  bool is_small_dataset_;
  bool has_residual_dependence_ = false;
};

}  // namespace

std::vector<RegisterRules> search_registers(const EncodedBatch& batch, const RewardTree& reward_tree,
                                            const SearchOptions& options, Monitor& monitor) {
  return RegisterSearch(batch, reward_tree, options, monitor).find_models();
}

}  // namespace markovrep
