#pragma once

#include "markovrep/support/monitor.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// Logged steps in episode order. Every array but the first two has one entry, or one row, for each step.
struct ContrastData {
  View<int64_t> offsets;
  View<bool> terminated;
  View<double> rewards;
  View<double> control_variates;  // subtracted from a reward at every lag but 0; zero-mean given the history
  View<double> weights;           // (steps, policies); zero-mean given the history if the propensities are correct
  View<double> covariates;        // (steps, covariates); functions of the history
  View<int64_t> strata;
  View<int64_t> clusters;
  int64_t policy_count;
  int64_t covariate_count;
  int64_t stratum_count;
  int64_t cluster_count;
};

struct ContrastOptions {
  View<int64_t> lag_edges;  // band b covers the lags [lag_edges[b], lag_edges[b + 1])
  double discount;
  int64_t horizon;  // rewards from this step on are ignored
};

struct Contrasts {
  std::vector<double> sums;  // (policies, bands + 1, clusters); the last band uses the control variate, not rewards
  // By policy: the sum of squared residual weights, and the same sum with each stratum's variance inflation.
  std::vector<double> squared_weights;
  std::vector<double> inflated_squared_weights;
};

// Sums weight times discounted future reward, for each policy and band of lags. Both factors are first residualized
// on stratum fixed effects, the covariates and summaries of the episode's earlier rewards (Frisch-Waugh-Lovell).
// If actions have no effect, each sum has mean zero when either the weights or that regression are correct.
Contrasts compute_contrasts(const ContrastData& data, const ContrastOptions& options, Monitor& monitor);

}  // namespace markovrep
