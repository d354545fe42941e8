#include "markovrep/learning/shrinkage.hpp"

#include <algorithm>
#include <array>

#include "markovrep/support/portable_math.hpp"

namespace markovrep {
namespace {

constexpr std::array<double, 6> kConcentrations = {0.1, 0.7, 3, 12, 60, 500};
constexpr size_t kInfinityIndex = kConcentrations.size();
constexpr int kEmIterationCount = 20;
constexpr double kPriorPseudocount = 0.2;

// One value per concentration, with infinity last.
using Grid = std::array<double, kInfinityIndex + 1>;

// Returns log(x (x + 1) ... (x + n - 1) / x^n), which tends to 0 as x grows.
double compute_log_rising_ratio(double x, double n) {
  if (n > 8) return portable::log_gamma(x + n) - portable::log_gamma(x) - n * portable::log(x);
  double product = 1;
  for (double i = 1; i < n; ++i) product *= 1 + i / x;
  return n > 1 ? portable::log(product) : 0;
}

double sum_grid(const Grid& grid) {
  double total = 0;
  for (const double value : grid) total += value;
  return total;
}

Grid compute_posterior(Grid likelihood, const Grid& prior) {
  for (size_t k = 0; k < prior.size(); ++k) likelihood[k] *= prior[k];
  const double total = sum_grid(likelihood);
  for (double& value : likelihood) value /= total;
  return likelihood;
}

// Fits the prior over concentrations by expectation-maximization.
Grid fit_concentration_prior(const std::vector<Grid>& likelihoods) {
  Grid prior;
  prior.fill(1.0 / static_cast<double>(prior.size()));
  for (int iteration = 0; iteration < kEmIterationCount; ++iteration) {
    Grid expected_counts;
    expected_counts.fill(kPriorPseudocount);
    for (const Grid& likelihood : likelihoods) {
      const Grid posterior = compute_posterior(likelihood, prior);
      for (size_t k = 0; k < prior.size(); ++k) expected_counts[k] += posterior[k];
    }
    for (size_t k = 0; k < prior.size(); ++k) prior[k] = expected_counts[k] / sum_grid(expected_counts);
  }
  return prior;
}

}  // namespace

Shrinkage shrink_to_parents(const ChildCounts& data) {
  // By parent. Updated in place from log likelihoods relative to infinite concentration, to likelihoods, to posteriors.
  std::vector<Grid> grids(data.parent_indices.empty() ? 0 : std::ranges::max(data.parent_indices) + 1);
  std::vector<double> child_totals(data.parent_indices.size());
  for (size_t i = 0; i < data.counts.size(); ++i) {
    const int64_t child = data.child_indices[i];
    child_totals[child] += data.counts[i];
    Grid& grid = grids[data.parent_indices[child]];
    for (size_t k = 0; k < kInfinityIndex; ++k) {
      grid[k] += compute_log_rising_ratio(kConcentrations[k] * data.parent_probabilities[i], data.counts[i]);
    }
  }
  for (size_t child = 0; child < child_totals.size(); ++child) {
    for (size_t k = 0; k < kInfinityIndex; ++k) {
      grids[data.parent_indices[child]][k] -= compute_log_rising_ratio(kConcentrations[k], child_totals[child]);
    }
  }
  Shrinkage result{.parent_weights = {}, .evidence = 0};
  for (Grid& grid : grids) {
    const double max_log_likelihood = std::ranges::max(grid);
    for (double& value : grid) value = portable::exp(std::max(value - max_log_likelihood, -600.0));
    result.evidence += max_log_likelihood;
  }

  const Grid prior = fit_concentration_prior(grids);
  for (Grid& grid : grids) {
    double marginal_likelihood = 0;
    for (size_t k = 0; k < prior.size(); ++k) marginal_likelihood += prior[k] * grid[k];
    result.evidence += portable::log(marginal_likelihood);
    grid = compute_posterior(grid, prior);
  }
  for (size_t child = 0; child < child_totals.size(); ++child) {
    const Grid& posterior = grids[data.parent_indices[child]];
    double parent_weight = posterior[kInfinityIndex];
    for (size_t k = 0; k < kInfinityIndex; ++k) {
      parent_weight += posterior[k] * kConcentrations[k] / (kConcentrations[k] + child_totals[child]);
    }
    result.parent_weights.push_back(parent_weight);
  }
  return result;
}

}  // namespace markovrep
