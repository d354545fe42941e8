#include "markovrep/learning/registers/sample.hpp"

#include <algorithm>

namespace markovrep {

Sample::Sample(const EncodedBatch& source, View<uint32_t> episode_order, int64_t n_steps, int32_t max_time_index,
               const StateFunction& get_next_fixed_state, bool includes_actions)
    : batch(source), input_symbols(1), transitions(1), terminated_(new bool[std::min(length(episode_order), n_steps)]) {
  IndexMap symbol_indices;
  IndexMap context_indices;
  IndexMap transition_indices;
  const auto add_position = [&](Step step, bool is_last, uint32_t transition) {
    if (!includes_actions) step.action = kUnspecified;
    symbol_by_position.push_back(is_last ? kResetSymbol : 1 + symbol_indices.get_or_insert(step.compute_hash()));
    if (symbol_by_position.back() == input_symbols.size()) input_symbols.push_back(step);
    transition_by_position.push_back(transition);
  };

  // A proper subset truncates long episodes, so that a few of them cannot fill the sample.
  const EpisodesView& episodes = source.episodes;
  const bool is_full_dataset = n_steps >= length(episodes.steps);
  const int64_t max_length = is_full_dataset ? n_steps : n_steps / std::min<int64_t>(length(episode_order), 4);
  for (const uint32_t episode : episode_order) {
    if (length(steps_) >= n_steps) break;
    const int64_t full_length = source.get_episode_length(episode);
    const int64_t sampled_length = std::min(full_length, max_length);
    if (sampled_length == 0) continue;
    int32_t observation = episodes.first_observations[episode];
    terminated_[first_observations_.size()] = episodes.terminated[episode] && sampled_length == full_length;
    first_observations_.push_back(observation);
    const View<uint32_t> rows = episodes.steps.subspan(episodes.offsets[episode], sampled_length);
    steps_.insert(steps_.end(), rows.begin(), rows.end());
    offsets_.push_back(length(steps_));

    add_position({.next_observation = observation}, false, kNoTransition);
    int32_t fixed_state = get_next_fixed_state(kStartState, {.next_observation = observation});
    for (int64_t time = 0; time < sampled_length; ++time) {
      const uint32_t code = source.get_transition_code(episode, time);
      const auto time_index = static_cast<int32_t>(std::min<int64_t>(time, max_time_index));
      const int32_t context = context_indices.get_or_insert(hash_tuple(time_index, observation, fixed_state));
      const uint32_t transition = 1 + transition_indices.get_or_insert(pack_pair(context, code));
      if (transition == transitions.size()) {
        transitions.push_back(
            {.time = time_index, .observation = observation, .fixed_state = fixed_state, .transition_code = code});
      }
      ++transitions[transition].count;
      const Step step{.observation = observation,
                      .action = source.get_action(code),
                      .reward_bin = source.get_reward_bin(code),
                      .next_observation = source.get_next_observation(code)};
      add_position(step, time + 1 == sampled_length, transition);
      fixed_state = get_next_fixed_state(fixed_state, step);
      observation = step.next_observation;
    }
  }
  batch.episodes = {.offsets = offsets_,
                    .first_observations = first_observations_,
                    .terminated = {terminated_.get(), first_observations_.size()},
                    .steps = steps_,
                    .row_rewards = episodes.row_rewards};
}

}  // namespace markovrep
