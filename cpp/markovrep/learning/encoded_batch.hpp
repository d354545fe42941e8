#pragma once

#include "markovrep/episodes/episodes.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {

// The value of a Step field that is absent (an episode's first observation has no preceding action) or masked out.
inline constexpr int32_t kUnspecified = -1;

// Returns a platform-independent hash of up to four integers, for use as an IndexMap key.
inline uint64_t hash_tuple(int32_t first, int32_t second, int32_t third, int32_t fourth = kUnspecified) {
  uint64_t hash = 0;
  for (const int32_t field : {first, second, third, fourth}) hash = mix_bits(hash + static_cast<uint32_t>(field) + 2);
  return hash;
}

// The input of a state update: an observation, the action taken, and the resulting reward bin and observation.
struct Step {
  int32_t observation = kUnspecified;
  int32_t action = kUnspecified;
  int32_t reward_bin = kUnspecified;
  int32_t next_observation = kUnspecified;

  bool operator==(const Step&) const = default;
  uint64_t compute_hash() const { return hash_tuple(observation, action, reward_bin, next_observation); }
};

// Integer-encoded episodes. A transition index identifies a distinct (action, reward bin, next observation).
// A transition code is 2 * transition index, plus 1 if the step terminated its episode.
struct EncodedBatch {
  EpisodesView episodes;
  View<uint32_t> transition_index_by_row;
  // The codebook, by transition index.
  View<int32_t> actions;
  View<int32_t> reward_bins;
  View<int32_t> next_observations;
  int32_t n_actions;
  int32_t n_reward_bins;
  int32_t n_observations;

  int64_t size() const { return episodes.size(); }
  int64_t get_episode_length(int64_t episode) const {
    return episodes.offsets[episode + 1] - episodes.offsets[episode];
  }
  int64_t get_code_count() const { return 2 * length(actions); }

  int32_t get_action(uint32_t code) const { return actions[code / 2]; }
  int32_t get_reward_bin(uint32_t code) const { return reward_bins[code / 2]; }
  int32_t get_next_observation(uint32_t code) const { return next_observations[code / 2]; }
  static bool is_terminal(uint32_t code) { return code % 2 == 1; }
  // Whether the transition is nonterminal and its next observation was logged.
  bool has_successor(uint32_t code) const {
    return !is_terminal(code) && get_next_observation(code) != kMissingObservation;
  }

  uint32_t get_transition_code(int64_t episode, int64_t time) const {
    const int64_t step = episodes.offsets[episode] + time;
    const bool terminates = step + 1 == episodes.offsets[episode + 1] && episodes.terminated[episode];
    return 2 * transition_index_by_row[episodes.steps[step]] + terminates;
  }
};

}  // namespace markovrep
