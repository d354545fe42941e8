#pragma once

#include "markovrep/learning/registers/reward_tree.hpp"

namespace markovrep {

// Selects the fields of a Step that a rule matches, and the resolution of its reward.
struct FeatureMask {
  // A mask ID is a sum of these flags. Bits 3 and 4 hold the reward depth, where 3 selects the exact bin.
  static constexpr int kNone = 0;
  static constexpr int kNextObservation = 1;
  static constexpr int kAction = 2;
  static constexpr int kObservation = 4;
  static constexpr int kCoarseReward = 8;
  static constexpr int kIdCount = 32;
  static constexpr int kExactRewardDepth = 99;

  explicit FeatureMask(int mask_id)
      : uses_observation(mask_id & kObservation),
        uses_action(mask_id & kAction),
        uses_next_observation(mask_id & kNextObservation),
        reward_depth(mask_id / kCoarseReward == 3 ? kExactRewardDepth : mask_id / kCoarseReward) {}

  bool uses_reward() const { return reward_depth > 0; }
  int count_fields() const { return uses_observation + uses_action + uses_next_observation + uses_reward(); }

  Step project_step(const Step& step, const RewardTree& reward_tree) const {
    return {.observation = uses_observation ? step.observation : kUnspecified,
            .action = uses_action ? step.action : kUnspecified,
            .reward_bin = reward_tree.coarsen_bin(step.reward_bin, reward_depth),
            .next_observation = uses_next_observation ? step.next_observation : kUnspecified};
  }

  bool uses_observation;
  bool uses_action;
  bool uses_next_observation;
  int reward_depth;  // in the RewardTree
};

}  // namespace markovrep
