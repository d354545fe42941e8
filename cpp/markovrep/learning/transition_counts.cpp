#include "markovrep/learning/transition_counts.hpp"

namespace markovrep {

void TransitionCountAccumulator::add_entry(const Entry& entry) {
  const int32_t state_observation = state_observations_.get_or_insert(pack_pair(entry.state, entry.observation));
  const int32_t transition = transitions_.get_or_insert(pack_pair(state_observation, entry.transition_code));
  const int32_t group_time = group_times_.get_or_insert(pack_pair(entry.group, entry.time));
  const int32_t index = entries_.get_or_insert(pack_pair(group_time, transition));
  if (index == length(totals_.counts)) {
    totals_.times.push_back(entry.time);
    totals_.states.push_back(entry.state);
    totals_.observations.push_back(entry.observation);
    totals_.transition_codes.push_back(entry.transition_code);
    totals_.groups.push_back(entry.group);
    totals_.counts.push_back(0);
    totals_.reward_sums.push_back(0);
  }
  totals_.counts[index] += entry.count;
  totals_.reward_sums[index] += entry.reward_sum;
}

void TransitionCountAccumulator::add_counts(const TransitionCounts& other) {
  for (size_t i = 0; i < other.counts.size(); ++i) {
    add_entry({.time = other.times[i],
               .state = other.states[i],
               .observation = other.observations[i],
               .transition_code = other.transition_codes[i],
               .group = other.groups[i],
               .count = other.counts[i],
               .reward_sum = other.reward_sums[i]});
  }
}

}  // namespace markovrep
