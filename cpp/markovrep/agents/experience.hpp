#pragma once

#include "markovrep/support/types.hpp"

namespace markovrep {

// One transition, as passed to a learner. Its TD target is reward + discount * value(next_state).
template <class State>
struct Experience {
  const State& state;
  int32_t action;
  double reward;
  const State& next_state;
  double discount;  // compounded over the steps of the transition, or 0 on termination
  bool is_last;     // the episode was terminated or truncated
  int64_t time;     // in steps or episodes; see TrainingConfig
};

}  // namespace markovrep
