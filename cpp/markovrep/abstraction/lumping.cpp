#include "markovrep/abstraction/lumping.hpp"

#include <tuple>

#include "markovrep/support/groups.hpp"
#include "markovrep/support/partition.hpp"

namespace markovrep {
namespace {

struct ScoredState {
  int32_t block;
  double score;
  int32_t state;
};

struct IncomingTransition {
  int32_t source;
  int32_t action;
  double probability;
};

// Splits each block into groups whose scores span at most `tolerance`. A state that is not in `scored_states` has score
// 0, which is the minimum.
void split_by_scores(Partition& partition, std::vector<ScoredState>& scored_states, double tolerance) {
  std::ranges::sort(scored_states, {},
                    [](const ScoredState& entry) { return std::tie(entry.block, entry.score, entry.state); });
  for (auto current = scored_states.begin(); current != scored_states.end();) {
    const int32_t block = current->block;
    const auto block_end =
        std::find_if(current, scored_states.end(), [&](const ScoredState& entry) { return entry.block != block; });
    const bool has_unscored_states = block_end - current < length(partition.get_members(block));
    if (has_unscored_states) {
      while (current != block_end && current->score <= tolerance) ++current;
    }
    while (current != block_end) {
      const double max_score = current->score + tolerance;
      for (; current != block_end && current->score <= max_score; ++current) partition.mark_state(current->state);
      partition.split_blocks();
    }
  }
}

void split_by_transitions(const MdpView& mdp, Partition& partition, double tolerance, Monitor& monitor) {
  const Groups<IncomingTransition> incoming_transitions(mdp.n_states, [&](const auto& add_item) {
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      for (int32_t action = 0; action < mdp.n_actions; ++action) {
        mdp.for_each_entry(mdp.get_first_row(state) + action, [&](int32_t successor, double probability) {
          add_item(successor, {state, action, probability});
        });
      }
    }
  });
  std::vector<std::vector<IncomingTransition>> transitions_by_action(mdp.n_actions);
  std::vector<int32_t> active_actions;
  std::vector<ScoredState> scored_states;
  std::vector<int32_t> index_by_state(mdp.n_states, -1);  // into scored_states

  const auto apply_splitter = [&](int64_t splitter) {
    for (const int32_t state : partition.get_members(splitter)) {
      for (const IncomingTransition& transition : incoming_transitions[state]) {
        if (transitions_by_action[transition.action].empty()) active_actions.push_back(transition.action);
        transitions_by_action[transition.action].push_back(transition);
      }
    }
    for (const int32_t action : active_actions) {
      for (const IncomingTransition& transition : transitions_by_action[action]) {
        int32_t& index = index_by_state[transition.source];
        if (index < 0) {
          index = static_cast<int32_t>(scored_states.size());
          scored_states.push_back({partition.get_block(transition.source), 0, transition.source});
        }
        scored_states[index].score += transition.probability;
      }
      split_by_scores(partition, scored_states, tolerance);
      for (const ScoredState& entry : scored_states) index_by_state[entry.state] = -1;
      scored_states.clear();
      transitions_by_action[action].clear();
    }
    active_actions.clear();
  };
  // With exact comparisons, only the smaller part of each split would be needed as a splitter. With a tolerance the
  // differences can accumulate, so all splitters are reapplied until the partition is stable.
  int64_t n_previous_blocks = 0;
  int64_t n_applied_splitters = 0;
  while (n_previous_blocks < partition.size()) {
    n_previous_blocks = partition.size();
    for (int64_t splitter = 0; splitter < partition.size(); ++splitter) {
      if (n_applied_splitters++ % 256 == 0) monitor.check_interrupt();
      apply_splitter(splitter);
    }
  }
}

}  // namespace

Buffer<int32_t> lump_states(const MdpView& mdp, View<double> scores, double score_tolerance,
                            double probability_tolerance, Monitor& monitor) {
  Buffer<int32_t> blocks(mdp.n_states, 0);
  Partition partition(blocks, 1);
  std::vector<ScoredState> scored_states(mdp.n_states);
  for (int32_t action = 0; action < mdp.n_actions; ++action) {
    monitor.check_interrupt();
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      scored_states[state] = {partition.get_block(state), scores[mdp.get_first_row(state) + action], state};
    }
    split_by_scores(partition, scored_states, score_tolerance);
  }
  if (probability_tolerance < 1) split_by_transitions(mdp, partition, probability_tolerance, monitor);
  for (int32_t state = 0; state < mdp.n_states; ++state) blocks[state] = partition.get_block(state);
  return blocks;
}

}  // namespace markovrep
