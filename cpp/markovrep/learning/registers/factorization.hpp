#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "markovrep/learning/registers/reward_tree.hpp"
#include "markovrep/learning/registers/sample.hpp"
#include "markovrep/support/index_map.hpp"

namespace markovrep {

// The behavior policy's action is a target too: a state that does not predict it would confound the other two.
enum TargetVariable : int { kActionTarget, kRewardTarget, kObservationTarget, kTargetCount };
template <class T>
using ByTarget = std::array<T, kTargetCount>;

// Returns the reward bin or the next observation of transition `code`. All terminations are one observation category.
inline int32_t get_outcome_category(TargetVariable target, const EncodedBatch& batch, uint32_t code) {
  constexpr int32_t kTerminationCategory = -3;
  if (target == kRewardTarget) return batch.get_reward_bin(code);
  return EncodedBatch::is_terminal(code) ? kTerminationCategory : batch.get_next_observation(code);
}

// One categorical variable in one context, such as the side of a RewardTree node given an observation and an action.
// Its model is a mixture of three: one pooled distribution, one per time step, or one per register value.
struct Factor {
  TargetVariable target;
  int32_t time = kUnspecified;  // set only for a per-step factor
  std::vector<int32_t> categories = {};
  std::vector<int64_t> counts = {};
  std::map<int32_t, std::vector<int64_t>> counts_by_time = {};  // an entry may omit trailing zeros
  int64_t total_count = 0;
  double pooled_evidence = 0;
  double per_step_evidence = 0;
  double memoryless_evidence = 0;  // of the mixture of the pooled and per-step models

  // Whether several categories were observed. Otherwise no register can improve the prediction.
  bool is_nondegenerate() const { return std::ranges::count(counts, 0) + 1 < length(counts); }
};

// Decomposes the likelihood of each transition of a sample into a product of factors.
class Factorization {
 public:
  struct Assignment {
    int32_t factor;
    int32_t category_index;  // into Factor::categories
  };

  Factorization(const Sample& sample, const RewardTree& reward_tree, const ByTarget<bool>& conditions_on_observation,
                bool is_time_dependent);

  const std::vector<Factor>& get_factors() const { return factors_; }
  View<Assignment> get_assignments(size_t transition) const {
    const size_t begin = assignment_offsets_[transition];
    return View<Assignment>(assignments_).subspan(begin, assignment_offsets_[transition + 1] - begin);
  }

  ByTarget<double> compute_memoryless_evidence() const;
  bool has_time_dependence() const { return has_time_dependence_; }

 private:
  int32_t get_or_insert_context(const TransitionCount& transition, TargetVariable target) {
    const int32_t observation = conditions_on_observation_[target] ? transition.observation : 0;
    return context_indices_.get_or_insert(pack_pair(transition.fixed_state, observation));
  }
  void detect_reward_coupling(View<TransitionCount> transitions);
  // `is_per_step` marks the pooled factors to split by time. It is empty if there are none.
  void build_factors(View<TransitionCount> transitions, const std::vector<bool>& is_per_step);
  void add_assignment(int32_t pooled_factor, int32_t category, const TransitionCount& transition, bool is_per_step);

  const EncodedBatch& batch_;
  const RewardTree& reward_tree_;
  ByTarget<bool> conditions_on_observation_;
  ByTarget<int64_t> domain_sizes_;
  bool has_time_dependence_ = false;
  std::vector<bool> is_reward_coupled_;  // by context: whether the next observation is conditioned on the reward bin
  IndexMap context_indices_;             // of (fixed state, observation)
  IndexMap variable_indices_;            // of (context, action, reward condition, target)
  IndexMap factor_indices_;              // of (variable, time)
  IndexMap slot_indices_;                // of (pooled factor, category)
  std::vector<int32_t> category_index_by_slot_;
  std::vector<Factor> factors_;
  std::vector<Assignment> assignments_;
  std::vector<size_t> assignment_offsets_;  // by transition
};

}  // namespace markovrep
