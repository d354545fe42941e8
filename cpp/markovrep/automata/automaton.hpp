#pragma once

#include "markovrep/support/index_map.hpp"
#include "markovrep/support/monitor.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// The source of the edges that read the first observation of an episode. Their action and reward are 0.
inline constexpr int32_t kStartState = -1;
// The state of a layered automaton after a history for which it has no state.
inline constexpr int32_t kSinkState = -2;

struct Edges {
  std::vector<int32_t> sources;
  std::vector<int32_t> actions;
  std::vector<int32_t> rewards;
  std::vector<int32_t> observations;
  std::vector<int32_t> targets;
  std::vector<int64_t> visits;  // the number of logged steps that traverse each edge

  void add_edge(int32_t source, int32_t action, int32_t reward, int32_t observation, int32_t target, int64_t n_visits) {
    sources.push_back(source);
    actions.push_back(action);
    rewards.push_back(reward);
    observations.push_back(observation);
    targets.push_back(target);
    visits.push_back(n_visits);
  }
  int64_t size() const { return length(sources); }
};

// A sparse deterministic automaton over steps (action, reward bin, observation). Fallback rules make it total.
class Automaton {
 public:
  struct Transition {
    int32_t target;
    bool is_logged;  // whether this exact edge occurs in the log
  };

  // `groups` holds the time step of each state if `is_layered`, and otherwise identifies its memory contents.
  Automaton(Edges edges, std::vector<int32_t> groups, bool is_layered, bool reads_rewards, Monitor& monitor);

  // A negative code denotes a label that the automaton has never read. If the edge is missing, the target is the first
  // of these that exists:
  //  1. the most frequent target of `observation` from `state`;
  //  2. its most frequent target from the group of `state`;
  //  3. in a cyclic automaton, its most frequent target from any state;
  //  4. for an unknown observation, `state` itself (its most frequent successor, if layered or in kStartState);
  //  5. kSinkState.
  Transition get_transition(int32_t state, int32_t action, int32_t reward, int32_t observation) const;

 private:
  // Maps each key to the target with the most visits.
  class ModalTargetMap {
   public:
    void add_visits(uint64_t key, int32_t target, int64_t n_visits);
    // Returns kSinkState for an unknown `key`.
    int32_t find_target(uint64_t key) const;

   private:
    IndexMap keys_;
    IndexMap key_target_pairs_;
    std::vector<int64_t> pair_visits_;
    std::vector<int64_t> modal_visits_;
    std::vector<int32_t> modal_targets_;
  };

  int32_t get_group(int32_t state) const { return state == kStartState ? kStartState : groups_[state]; }

  Edges edges_;
  std::vector<int32_t> groups_;
  bool is_layered_;
  bool reads_rewards_;
  IndexMap state_observations_;
  IndexMap action_rewards_;
  IndexMap edge_indices_;
  ModalTargetMap by_state_and_observation_;
  ModalTargetMap by_group_and_observation_;
  ModalTargetMap by_observation_;
  ModalTargetMap by_state_;
};

}  // namespace markovrep
