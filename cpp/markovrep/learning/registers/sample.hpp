#pragma once

#include <memory>

#include "markovrep/learning/replay.hpp"

namespace markovrep {

// A distinct transition of a Sample, with its number of occurrences.
struct TransitionCount {
  int32_t time = 0;
  int32_t observation = 0;
  int32_t fixed_state = 0;  // the state of the registers that were learned earlier
  uint32_t transition_code = 0;
  int64_t count = 0;
};

// A subset of the episodes, concatenated for the search. An episode occupies one position for its first observation and
// one per step. Each position has an input symbol, which updates the register, and a transition, which is predicted.
class Sample {
 public:
  static constexpr uint32_t kResetSymbol = 0;   // at an episode's last position: resets the register to 0
  static constexpr uint32_t kNoTransition = 0;  // at an episode's first position: nothing is predicted

  // Adds the episodes of `source` in `episode_order` until there are about `n_steps` steps. Times are capped at
  // `max_time_index`. `get_next_fixed_state` updates the registers that were learned earlier. If `includes_actions` is
  // false, input symbols omit the action, so that no rule can match on it.
  Sample(const EncodedBatch& source, View<uint32_t> episode_order, int64_t n_steps, int32_t max_time_index,
         const StateFunction& get_next_fixed_state, bool includes_actions);
  Sample(const Sample&) = delete;

  int64_t size() const { return length(symbol_by_position); }

  EncodedBatch batch;
  std::vector<uint32_t> symbol_by_position;      // indices into `input_symbols`
  std::vector<uint32_t> transition_by_position;  // indices into `transitions`
  std::vector<Step> input_symbols;
  std::vector<TransitionCount> transitions;

 private:
  // The storage that `batch.episodes` refers to.
  std::vector<int64_t> offsets_{0};
  std::vector<int32_t> first_observations_;
  std::unique_ptr<bool[]> terminated_;
  std::vector<uint32_t> steps_;
};

}  // namespace markovrep
