#include "markovrep/planning/pomdp/alpha_vectors.hpp"

#include <algorithm>

namespace markovrep {

AlphaVectors::AlphaVectors(View<double> values, int32_t n_states)
    : values_by_state_(values.size()), dot_products_(values.size() / n_states) {
  for (int64_t index = 0; index < size(); ++index) {
    for (int64_t state = 0; state < n_states; ++state) {
      values_by_state_[state * size() + index] = values[index * n_states + state];
    }
  }
}

AlphaVectors::Maximum AlphaVectors::find_maximum(Belief belief) {
  multiply_belief(belief, values_by_state_.data(), size(), dot_products_);
  const auto maximum = std::ranges::max_element(dot_products_);
  return {static_cast<int32_t>(maximum - dot_products_.begin()), *maximum};
}

}  // namespace markovrep
