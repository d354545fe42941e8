#pragma once

#include <array>

#include "markovrep/support/portable_math.hpp"

// The Bayesian model behind the search's score. "Evidence" is a log marginal likelihood, in nats.
namespace markovrep {

// The evidence of counts from one categorical distribution. The prior is a mixture of a deterministic distribution and
// a symmetric Dirichlet, which is sparse unless `is_near_uniform` is set.
class CategoricalPrior {
 public:
  explicit CategoricalPrior(int64_t n_categories, bool is_near_uniform = false);

  // The Dirichlet-multinomial evidence is a sum of one term per category count, minus a term for the total count.
  // These return the increase of each term when its count goes from `count` - 1 to `count`.
  double compute_category_increment(int64_t count) const {
    return portable::log(static_cast<double>(count - 1) + concentration_);
  }
  double compute_total_increment(int64_t count) const {
    return portable::log(static_cast<double>(count - 1) + concentration_ * n_categories_);
  }

  // Returns the evidence of counts that are all in one category, to which both mixture components contribute.
  double compute_single_category_evidence(double dirichlet_evidence) const {
    return portable::log_add_exp(log_deterministic_weight_, log_dirichlet_weight_ + dirichlet_evidence);
  }
  // For counts in several categories, the evidence is this weight plus the Dirichlet-multinomial evidence.
  static double compute_log_dirichlet_weight();

  double compute_evidence(View<int64_t> counts) const;

 private:
  double n_categories_;
  double concentration_;
  double log_deterministic_weight_;
  double log_dirichlet_weight_ = compute_log_dirichlet_weight();
};

// The candidate prior probabilities that a factor depends on the register. All factors of a target variable share one.
inline constexpr std::array<double, 2> kDependenceProbabilities = {0.5, 0.02};
using DependenceGains = std::array<double, kDependenceProbabilities.size()>;

// Returns a factor's evidence relative to its memoryless evidence, for each of kDependenceProbabilities.
// `log_bayes_factor` compares one distribution per register value with the memoryless model.
DependenceGains compute_factor_gains(double log_bayes_factor);

// Returns a target variable's gain in evidence, given the sums of compute_factor_gains over its factors. It averages
// over kDependenceProbabilities and a probability of zero, whose gain is `fallback_gain`.
double compute_target_gain(const DependenceGains& gain_sums, double fallback_gain);

}  // namespace markovrep
