#include "markovrep/learning/registers/multi_start.hpp"

#include "markovrep/learning/registers/hill_climbing.hpp"
#include "markovrep/learning/registers/initializers.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr size_t kSurvivorCount = 2;
constexpr int kMaxLocalSearchRounds = 8;
constexpr int64_t kLargeSampleSize = 16384;  // in steps
constexpr int kMaxSmallSampleWindow = 3;
constexpr int kMaxLargeSampleWindow = 6;
constexpr double kMaxAcceptedLoss = 2;  // in nats: the acceptance criterion of iterated local search
constexpr double kScoreTolerance = 1e-6;

}  // namespace

void MultiStartSearch::add_candidates(bool conditions_on_observation, int32_t max_values,
                                      const std::vector<ScoredRules>& warm_starts, bool uses_initializers) {
  for (const bool is_time_dependent : {false, true}) {
    const ModelStructure structure{conditions_on_observation, is_time_dependent};
    const SearchContext& context = contexts_.emplace_back(sample_, reward_tree_, structure, max_values);
    candidates_.push_back({&context, {}});
    for (const ScoredRules& warm_start : warm_starts) {
      if (warm_start.structure.conditions_on_observation != conditions_on_observation) continue;
      candidates_.push_back({&context, [&] { return warm_start.rules; }});
    }
    if (uses_initializers && !is_time_dependent) add_initializer_candidates(context);
    if (!context.tables.has_time_dependence) break;
  }
}

void MultiStartSearch::add_initializer_candidates(const SearchContext& context) {
  constexpr int kActionAndObservation = FeatureMask::kAction + FeatureMask::kNextObservation;
  constexpr int kFullTransition = kActionAndObservation + FeatureMask::kCoarseReward;
  const auto add_candidate = [&](int mask_id, const std::function<RuleSet(int)>& build_rules) {
    if (!context.patterns.has_mask(mask_id)) return;
    if (FeatureMask(mask_id).uses_reward() && reward_tree_.get_bin_count() <= 1) return;
    candidates_.push_back({&context, [=] { return build_rules(mask_id); }});
  };
  if (context.structure.conditions_on_observation) {
    add_candidate(kFullTransition, [&](int mask_id) { return build_sliding_window_rules(context, mask_id, 1); });
    const int max_window = sample_.size() < kLargeSampleSize ? kMaxSmallSampleWindow : kMaxLargeSampleWindow;
    for (int window_length = 1; window_length <= max_window; ++window_length) {
      for (const int mask : {FeatureMask::kObservation, FeatureMask::kObservation + FeatureMask::kAction}) {
        add_candidate(mask, [&, window_length](int mask_id) {
          return build_sliding_window_rules(context, mask_id, window_length);
        });
      }
    }
    if (sample_.batch.n_observations > 1) return;
  }
  // Greedy growth is sensitive to its first choices, so the most plausible mask has several random restarts.
  for (const int mask : {kActionAndObservation, kActionAndObservation, kActionAndObservation, kActionAndObservation,
                         FeatureMask::kNextObservation, kFullTransition}) {
    add_candidate(mask, [&, random = Random(seed_, candidates_.size())](int mask_id) {
      return build_greedy_rules(context, mask_id, random, 4 * operation_budget_, monitor_);
    });
  }
  for (const int mask : {kActionAndObservation, FeatureMask::kNextObservation}) {
    add_candidate(mask, [&](int mask_id) { return build_state_merging_rules(context, mask_id, monitor_); });
  }
}

std::vector<ScoredRules> MultiStartSearch::run_search(int max_failed_perturbations) {
  // Successive halving: the better half of the candidates continues with twice the budget.
  for (int64_t budget = operation_budget_ / 8;; budget *= 2) {
    parallel_for(length(candidates_), n_threads_, monitor_,
                 [&](int64_t i) { improve_candidate(candidates_[i], budget); });
    rank_candidates();
    if (candidates_.size() <= kSurvivorCount) break;
    candidates_.resize(std::max(kSurvivorCount, (candidates_.size() + 1) / 2));
  }
  // An improving round indicates many local optima, so stopping then requires two rounds without improvement.
  bool previous_round_improved = false;
  for (int round = 0; round < kMaxLocalSearchRounds; ++round) {
    if (max_failed_perturbations <= 0 && candidates_[0].has_converged) break;
    const double previous_score = candidates_[0].result.score;
    if (round > 0 || candidates_.size() < kSurvivorCount) {
      candidates_.assign(kSurvivorCount, SearchCandidate(candidates_[0]));
    }
    parallel_for(kSurvivorCount, n_threads_, monitor_, [&](int64_t i) {
      run_iterated_local_search(candidates_[i], max_failed_perturbations, Random(seed_ + 1 + round, i));
    });
    rank_candidates();
    const bool improved = candidates_[0].result.score >= previous_score + 1;
    if (!improved && !previous_round_improved) break;
    previous_round_improved = improved;
  }
  std::vector<ScoredRules> survivors;
  for (const SearchCandidate& candidate : candidates_) survivors.push_back(candidate.result);
  return survivors;
}

void MultiStartSearch::improve_candidate(SearchCandidate& candidate, int64_t operation_budget) {
  if (candidate.has_converged) return;
  if (const auto build_initial_rules = std::exchange(candidate.initializer, {})) {
    candidate.result.rules = build_initial_rules();
    if (candidate.result.rules.empty()) return;
  }
  Hypothesis hypothesis(*candidate.context, candidate.result.rules);
  const int64_t operation_limit = hypothesis.get_operation_count() + operation_budget;
  candidate.has_converged = HillClimber(hypothesis, monitor_).run_hill_climbing(operation_limit);
  candidate.result = ScoredRules::from_hypothesis(hypothesis);
}

// Perturbs the current solution, runs hill climbing, and accepts a result within kMaxAcceptedLoss of `best`.
void MultiStartSearch::run_iterated_local_search(SearchCandidate& best, int max_failed_perturbations, Random random) {
  SearchCandidate current = best;
  int64_t operation_count = 0;
  int n_failed_perturbations = 0;
  while (operation_count < operation_budget_) {
    if (current.has_converged && n_failed_perturbations++ >= max_failed_perturbations) break;
    Hypothesis hypothesis(*current.context, current.result.rules);
    HillClimber climber(hypothesis, monitor_);
    const uint32_t n_random_moves = current.has_converged ? 1 + random.draw_index(3) : 0;
    for (uint32_t i = 0; i < n_random_moves; ++i) climber.perturb_rules(random);
    const double known_optimum_score = current.has_converged ? current.result.score : kNegativeInfinity;
    const bool has_converged = climber.run_hill_climbing(operation_budget_ - operation_count, known_optimum_score);
    operation_count += hypothesis.get_operation_count();
    const double gain = hypothesis.get_score() - best.result.score;
    if (gain < -kMaxAcceptedLoss) continue;
    current.result = ScoredRules::from_hypothesis(hypothesis);
    current.has_converged = has_converged;
    if (gain > 0.5) n_failed_perturbations = 0;
    if (gain > -kScoreTolerance) best = current;
  }
}

// Sorts by decreasing score, and removes candidates that have no score or a duplicate one.
void MultiStartSearch::rank_candidates() {
  const auto get_score = [](const SearchCandidate& candidate) { return candidate.result.score; };
  std::erase_if(candidates_,
                [&](const SearchCandidate& candidate) { return get_score(candidate) == kNegativeInfinity; });
  std::ranges::stable_sort(candidates_, std::greater<>(), get_score);
  const auto duplicates = std::ranges::unique(
      candidates_, [](double higher, double lower) { return higher - lower < kScoreTolerance; }, get_score);
  candidates_.erase(duplicates.begin(), duplicates.end());
}

}  // namespace markovrep
