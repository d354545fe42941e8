#pragma once

#include "markovrep/support/types.hpp"

namespace markovrep {

// A two-sample test of whether the suffixes of a candidate and of a state could have the same distribution.
// States are indexed from 0 within each layer, in order of promotion.
class StateTest {
 public:
  virtual ~StateTest() = default;

  // Removes all states. Subsequent suffixes begin at step `time`.
  virtual void begin_layer(int64_t time) = 0;
  // `ranks` identifies the candidate's episodes, in increasing order. Each must have a step at the layer's time.
  virtual void load_candidate(View<uint32_t> ranks) = 0;

  virtual bool is_distinct_from_state(int32_t state) = 0;
  // The result is exact if it is below `cutoff`. Otherwise it is any value of at least `cutoff`.
  virtual double compute_distance(int32_t state, double cutoff) = 0;

  virtual void promote_candidate() = 0;
  virtual void merge_candidate(int32_t state) = 0;
};

}  // namespace markovrep
