#pragma once

#include <memory>

#include "markovrep/learning/encoded_batch.hpp"

namespace markovrep::bench {

// Episodes of 12 i.i.d. steps, with 4 actions, 4 observations and 2 rewards. The distribution over transitions is
// skewed.
class RandomDataset {
 public:
  static constexpr int64_t kHorizon = 12;

  explicit RandomDataset(int64_t n_episodes) : first_observations_(n_episodes), terminated_(new bool[n_episodes]()) {
    constexpr int32_t kTransitionCount = 32;
    for (int32_t transition = 0; transition < kTransitionCount; ++transition) {
      transition_indices_.push_back(transition);
      actions_.push_back(transition % 4);
      observations_.push_back(transition / 4 % 4);
      reward_bins_.push_back(transition / 16);
      rewards_.push_back(transition / 16);
    }
    Random random(0, 0);
    for (int64_t episode = 0; episode <= n_episodes; ++episode) offsets_.push_back(episode * kHorizon);
    while (length(steps_) < offsets_.back()) {
      steps_.push_back(random.draw_index(1 + random.draw_index(kTransitionCount)));
    }
    batch = {.episodes = {.offsets = offsets_,
                          .first_observations = first_observations_,
                          .terminated = {terminated_.get(), first_observations_.size()},
                          .steps = steps_,
                          .row_rewards = rewards_},
             .transition_index_by_row = transition_indices_,
             .actions = actions_,
             .reward_bins = reward_bins_,
             .next_observations = observations_,
             .n_actions = 4,
             .n_reward_bins = 2,
             .n_observations = 4};
  }

  EncodedBatch batch;

 private:
  std::vector<int32_t> first_observations_;
  std::vector<int32_t> actions_;
  std::vector<int32_t> reward_bins_;
  std::vector<int32_t> observations_;
  std::unique_ptr<bool[]> terminated_;
  std::vector<int64_t> offsets_;
  std::vector<uint32_t> steps_;
  std::vector<uint32_t> transition_indices_;
  std::vector<double> rewards_;
};

}  // namespace markovrep::bench
