#pragma once

#include <deque>
#include <functional>

#include "markovrep/learning/registers/hypothesis.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The search for one register on one sample: multi-start hill climbing with successive halving, followed by iterated
// local search on the survivors.
class MultiStartSearch {
 public:
  // `operation_budget` applies to each candidate in each stage.
  MultiStartSearch(const Sample& sample, const RewardTree& reward_tree, int64_t operation_budget, uint64_t seed,
                   int n_threads, Monitor& monitor)
      : sample_(sample),
        reward_tree_(reward_tree),
        operation_budget_(operation_budget),
        seed_(seed),
        n_threads_(n_threads),
        monitor_(monitor) {}

  // Adds the empty rule set and the `warm_starts` with the same `conditions_on_observation`, with and without time
  // dependence. If `uses_initializers` is set, also adds a candidate for every initializer.
  void add_candidates(bool conditions_on_observation, int32_t max_values, const std::vector<ScoredRules>& warm_starts,
                      bool uses_initializers);
  // Returns the survivors in order of decreasing score. A run of iterated local search stops after
  // `max_failed_perturbations` consecutive perturbations without improvement.
  std::vector<ScoredRules> run_search(int max_failed_perturbations);

 private:
  struct SearchCandidate {
    const SearchContext* context;
    std::function<RuleSet()> initializer;  // cleared after its only call
    ScoredRules result = {};
    bool has_converged = false;
  };

  void add_initializer_candidates(const SearchContext& context);
  void improve_candidate(SearchCandidate& candidate, int64_t operation_budget);
  void run_iterated_local_search(SearchCandidate& best, int max_failed_perturbations, Random random);
  void rank_candidates();

  const Sample& sample_;
  const RewardTree& reward_tree_;
  int64_t operation_budget_;
  uint64_t seed_;
  int n_threads_;
  Monitor& monitor_;
  std::deque<SearchContext> contexts_;
  std::vector<SearchCandidate> candidates_;
};

}  // namespace markovrep
