#include "markovrep/planning/mdp/advantages.hpp"

#include <cmath>

namespace markovrep {
namespace {

// A sum that accumulates its own rounding error, by the error-free transformations TwoSum and TwoProduct.
struct CompensatedSum {
  double sum = 0;
  double compensation = 0;

  void add_term(double term) {
    const double new_sum = sum + term;
    const double rounded_term = new_sum - sum;
    compensation += (sum - (new_sum - rounded_term)) + (term - rounded_term);
    sum = new_sum;
  }
  void add_product(double left, double right) {
    const double product = left * right;
    add_term(product);
    compensation += std::fma(left, right, -product);
  }
  double get_total() const { return sum + compensation; }
};

}  // namespace

Buffer<double> compute_advantages(const MdpView& mdp, View<double> values, double discount) {
  Buffer<double> advantages(mdp.rewards.size(), -kInfinity);
  for (int64_t row = 0; row < length(advantages); ++row) {
    if (!mdp.is_available(row)) continue;
    CompensatedSum excess_probability{-1};
    CompensatedSum next_value;
    mdp.for_each_entry(row, [&](int32_t successor, double probability) {
      excess_probability.add_term(probability);
      next_value.add_product(probability, values[successor]);
    });
    // A row that sums to 1 up to rounding is renormalized to sum to exactly 1.
    if (!mdp.can_terminate || mdp.compute_termination_probability(row) == 0) {
      next_value.compensation -= excess_probability.get_total() * next_value.sum;
    }
    CompensatedSum advantage{mdp.rewards[row], discount * next_value.compensation};
    advantage.add_product(discount, next_value.sum);
    advantage.add_term(-values[row / mdp.n_actions]);
    advantages[row] = advantage.get_total();
  }
  return advantages;
}

}  // namespace markovrep
