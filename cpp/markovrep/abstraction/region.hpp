#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"

namespace markovrep {

inline void sort_and_deduplicate(std::vector<int32_t>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// The sub-MDP on a subset of states, reindexed from 0. A transition out of the subset terminates the episode.
class Region {
 public:
  struct ExitTransition {
    int64_t row;
    int32_t exit_index;  // into exit_states
    double probability;
  };

  // find_local_index(state) returns the index of `state` in `states`, or -1. A state for which is_terminal(state) holds
  // has no transitions.
  template <class IndexFunction, class Predicate>
  Region(const MdpView& mdp, View<int32_t> states, const IndexFunction& find_local_index, const Predicate& is_terminal)
      : n_actions_(mdp.n_actions), max_row_nnz_(mdp.max_row_nnz) {
    int64_t n_entries = 0;
    for (const int32_t state : states) n_entries += length(mdp.get_successors(state));
    successors_.reserve(n_entries);
    probabilities_.reserve(n_entries);
    rewards.reserve(states.size() * n_actions_);
    row_offsets_.reserve(states.size() * n_actions_ + 1);
    row_offsets_.push_back(0);
    for (const int32_t state : states) {
      const bool has_transitions = !is_terminal(state);
      for (int64_t row = mdp.get_first_row(state); row < mdp.get_first_row(state + 1); ++row) {
        mdp.for_each_entry(row, [&](int32_t successor, double probability) {
          if (const int32_t local_index = find_local_index(successor); local_index < 0) {
            exit_states.push_back(successor);
            if (has_transitions) exit_transitions.push_back({length(rewards), successor, probability});
          } else if (has_transitions) {
            successors_.push_back(local_index);
            probabilities_.push_back(probability);
          }
        });
        rewards.push_back(mdp.rewards[row]);
        row_offsets_.push_back(length(successors_));
      }
    }
    sort_and_deduplicate(exit_states);
    // Until here, exit_index has held the exit state itself.
    for (ExitTransition& transition : exit_transitions) {
      const auto position = std::ranges::lower_bound(exit_states, transition.exit_index);
      transition.exit_index = static_cast<int32_t>(position - exit_states.begin());
    }
  }

  MdpView make_view(View<double> row_rewards) const {
    return {.n_states = static_cast<int32_t>(length(rewards) / n_actions_),
            .n_actions = n_actions_,
            .row_offsets = row_offsets_,
            .successors = successors_,
            .probabilities = probabilities_,
            .rewards = row_rewards,
            .max_row_nnz = max_row_nnz_,
            .can_terminate = true};
  }

  std::vector<double> rewards;
  std::vector<int32_t> exit_states;  // sorted
  std::vector<ExitTransition> exit_transitions;

 private:
  int32_t n_actions_;
  int64_t max_row_nnz_;
  std::vector<int64_t> row_offsets_;
  std::vector<int32_t> successors_;
  std::vector<double> probabilities_;
};

}  // namespace markovrep
