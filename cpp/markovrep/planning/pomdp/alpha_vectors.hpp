#pragma once

#include "markovrep/processes/beliefs.hpp"

namespace markovrep {

// A set of linear functions of the belief. They are stored state-major, so that one pass evaluates all of them.
class AlphaVectors {
 public:
  struct Maximum {
    int32_t index;
    double value;
  };

  AlphaVectors() = default;
  // `values` has shape (vectors, n_states).
  AlphaVectors(View<double> values, int32_t n_states);

  int32_t size() const { return static_cast<int32_t>(dot_products_.size()); }
  double get_value(int32_t index, int32_t state) const { return values_by_state_[int64_t{state} * size() + index]; }
  // Returns the first vector with the maximum value at `belief`.
  Maximum find_maximum(Belief belief);

 private:
  std::vector<double> values_by_state_;
  std::vector<double> dot_products_;
};

}  // namespace markovrep
