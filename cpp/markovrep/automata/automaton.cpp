#include "markovrep/automata/automaton.hpp"

#include <string>
#include <utility>

#include "markovrep/errors/errors.hpp"

namespace markovrep {

void Automaton::ModalTargetMap::add_visits(uint64_t key, int32_t target, int64_t n_visits) {
  const int32_t key_index = keys_.get_or_insert(key);
  const int32_t pair_index = key_target_pairs_.get_or_insert(pack_pair(key_index, target));
  modal_targets_.resize(keys_.size(), target);
  modal_visits_.resize(keys_.size());
  pair_visits_.resize(key_target_pairs_.size());
  pair_visits_[pair_index] += n_visits;
  if (pair_visits_[pair_index] > modal_visits_[key_index]) {
    modal_visits_[key_index] = pair_visits_[pair_index];
    modal_targets_[key_index] = target;
  }
}

int32_t Automaton::ModalTargetMap::find_target(uint64_t key) const {
  const int32_t key_index = keys_.find(key);
  return key_index == IndexMap::kNotFound ? kSinkState : modal_targets_[key_index];
}

Automaton::Automaton(Edges edges, std::vector<int32_t> groups, bool is_layered, bool reads_rewards, Monitor& monitor)
    : edges_(std::move(edges)), groups_(std::move(groups)), is_layered_(is_layered), reads_rewards_(reads_rewards) {
  for (int64_t edge = 0; edge < edges_.size(); ++edge) {
    if (edge % 16384 == 0) monitor.check_interrupt();
    const int32_t source = edges_.sources[edge];
    const int32_t observation = edges_.observations[edge];
    const int32_t target = edges_.targets[edge];
    const int64_t n_visits = edges_.visits[edge];
    const int32_t state_observation = state_observations_.get_or_insert(pack_pair(source, observation));
    const int32_t action_reward = action_rewards_.get_or_insert(pack_pair(edges_.actions[edge], edges_.rewards[edge]));
    if (edge_indices_.get_or_insert(pack_pair(state_observation, action_reward)) != edge) {
      throw InputError("the automaton is nondeterministic: state " + std::to_string(source) +
                       " has two edges for one step (action, reward, observation)");
    }
    by_state_and_observation_.add_visits(pack_pair(source, observation), target, n_visits);
    by_group_and_observation_.add_visits(pack_pair(get_group(source), observation), target, n_visits);
    if (!is_layered_) by_observation_.add_visits(pack_pair(0, observation), target, n_visits);
    by_state_.add_visits(pack_pair(source, 0), target, n_visits);
  }
}

Automaton::Transition Automaton::get_transition(int32_t state, int32_t action, int32_t reward,
                                                int32_t observation) const {
  if (state == kSinkState) return {kSinkState, false};
  const int32_t state_observation = state_observations_.find(pack_pair(state, observation));
  if (state_observation != IndexMap::kNotFound) {
    const int32_t action_reward = action_rewards_.find(pack_pair(action, reads_rewards_ ? reward : 0));
    const int32_t edge = edge_indices_.find(pack_pair(state_observation, action_reward));
    if (edge != IndexMap::kNotFound) return {edges_.targets[edge], edges_.visits[edge] > 0};
    return {by_state_and_observation_.find_target(pack_pair(state, observation)), false};
  }
  int32_t target = by_group_and_observation_.find_target(pack_pair(get_group(state), observation));
  if (target == kSinkState) target = by_observation_.find_target(pack_pair(0, observation));
  if (target != kSinkState) return {target, false};
  if (!is_layered_ && state != kStartState) return {state, false};
  if (!is_layered_ || observation < 0) return {by_state_.find_target(pack_pair(state, 0)), false};
  return {kSinkState, false};
}

}  // namespace markovrep
