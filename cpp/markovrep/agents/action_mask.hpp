#pragma once

#include "markovrep/support/random.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// The available actions of each state. Every state must have at least one.
class ActionMask {
 public:
  ActionMask(int32_t state_count, int32_t action_count, View<uint8_t> mask)
      : n_states(state_count),
        n_actions(action_count),
        mask_(mask),
        available_actions_(mask.size()),
        available_counts_(state_count) {
    for (int32_t state = 0; state < n_states; ++state) {
      for (int32_t action = 0; action < n_actions; ++action) {
        if (is_available(get_row(state, action)))
          available_actions_[get_row(state, available_counts_[state]++)] = action;
      }
    }
  }

  // Returns the number of rows, which are the state-action pairs.
  int64_t size() const { return length(mask_); }
  int64_t get_row(int32_t state, int32_t action) const { return int64_t{state} * n_actions + action; }
  bool is_available(int64_t row) const { return mask_[row]; }
  int32_t draw_action(int32_t state, uint64_t random_bits) const {
    return available_actions_[get_row(state, scale_to_index(available_counts_[state], random_bits))];
  }

  const int32_t n_states;
  const int32_t n_actions;

 private:
  View<uint8_t> mask_;
  std::vector<int32_t> available_actions_;  // packed at the start of each state's rows
  std::vector<int32_t> available_counts_;
};

}  // namespace markovrep
