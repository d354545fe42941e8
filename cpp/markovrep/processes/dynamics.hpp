#pragma once

#include "markovrep/processes/alias_sampler.hpp"

namespace markovrep {

// Samples the transitions of a tabular process, one action at a time.
class Dynamics {
 public:
  struct Outcome {
    double reward;
    int32_t state;
    bool terminated;
  };

  // Row s * n_actions + a holds the outcomes of (s, a), and the last row holds the initial distribution.
  Dynamics(int64_t n_actions, View<int64_t> row_offsets, View<double> probabilities, View<int32_t> states,
           View<double> rewards, View<uint8_t> terminated)
      : n_actions_(n_actions), initial_row_(length(row_offsets) - 2) {
    sampler_.reserve(row_offsets.size(), probabilities.size());
    std::vector<Outcome> outcomes;
    for (int64_t row = 0; row <= initial_row_; ++row) {
      outcomes.clear();
      for (int64_t i = row_offsets[row]; i < row_offsets[row + 1]; ++i) {
        outcomes.push_back({rewards[i], states[i], terminated[i] != 0});
      }
      sampler_.add_distribution(probabilities.subspan(row_offsets[row], outcomes.size()), outcomes);
    }
  }

  int32_t draw_initial_state(uint64_t random_bits) const {
    return sampler_.draw_value(initial_row_, random_bits).state;
  }

  // `action` must be available in `state`.
  const Outcome& draw_outcome(int32_t state, int32_t action, uint64_t random_bits) const {
    const Outcome& outcome = sampler_.draw_value(state * n_actions_ + action, random_bits);
    // In a large model, this overlaps the cache miss with the selection of the next action.
    sampler_.prefetch_distribution(outcome.state * n_actions_);
    return outcome;
  }

 private:
  int64_t n_actions_;
  int64_t initial_row_;
  AliasSampler<Outcome> sampler_;
};

}  // namespace markovrep
