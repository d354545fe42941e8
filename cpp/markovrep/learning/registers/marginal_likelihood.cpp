#include "markovrep/learning/registers/marginal_likelihood.hpp"

#include <algorithm>

namespace markovrep {
namespace {

constexpr double kDeterministicProbability = 0.4;
constexpr double kMaxTotalConcentration = 4;
constexpr double kNearUniformConcentration = 20;

double compute_log_rising_factorial(double base, int64_t count) {
  return portable::log_gamma(static_cast<double>(count) + base) - portable::log_gamma(base);
}

}  // namespace

CategoricalPrior::CategoricalPrior(int64_t n_categories, bool is_near_uniform)
    : n_categories_(static_cast<double>(n_categories)),
      concentration_(is_near_uniform ? kNearUniformConcentration
                                     : std::min(1.0, kMaxTotalConcentration / n_categories_)),
      log_deterministic_weight_(portable::log(kDeterministicProbability / n_categories_)) {}

double CategoricalPrior::compute_log_dirichlet_weight() { return portable::log(1 - kDeterministicProbability); }

double CategoricalPrior::compute_evidence(View<int64_t> counts) const {
  int64_t total_count = 0;
  int64_t n_observed_categories = 0;
  double dirichlet_evidence = 0;
  for (const int64_t count : counts) {
    if (count == 0) continue;
    total_count += count;
    ++n_observed_categories;
    dirichlet_evidence += compute_log_rising_factorial(concentration_, count);
  }
  if (total_count == 0) return 0;
  dirichlet_evidence -= compute_log_rising_factorial(concentration_ * n_categories_, total_count);
  if (n_observed_categories == 1) return compute_single_category_evidence(dirichlet_evidence);
  return log_dirichlet_weight_ + dirichlet_evidence;
}

DependenceGains compute_factor_gains(double log_bayes_factor) {
  const double odds = portable::exp(-std::abs(log_bayes_factor));
  DependenceGains gains{};
  for (size_t i = 0; i < gains.size(); ++i) {
    const double probability = kDependenceProbabilities[i];
    gains[i] = log_bayes_factor > 0 ? log_bayes_factor + portable::log(probability + (1 - probability) * odds)
                                    : portable::log(1 - probability + probability * odds);
  }
  return gains;
}

double compute_target_gain(const DependenceGains& gain_sums, double fallback_gain) {
  return portable::log_add_exp(fallback_gain, portable::log_add_exp(gain_sums[0], gain_sums[1])) - portable::log(3);
}

}  // namespace markovrep
