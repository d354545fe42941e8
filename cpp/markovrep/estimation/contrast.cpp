#include "markovrep/estimation/contrast.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace markovrep {
namespace {

constexpr size_t kHistoryFeatureCount = 14;
constexpr int64_t kInterruptCheckInterval = 1 << 14;  // in steps
constexpr int64_t kMinRowsPerRegressor = 4;
constexpr int64_t kSampleStride = 11;
constexpr int64_t kMinSampledEpisodes = 200;
constexpr int64_t kMinSampledRows = 10000;
constexpr double kCollinearityTolerance = 1e-9;

// Summaries of an episode's standardized rewards so far, on which a behavior policy may have acted.
class RewardHistory {
 public:
  // `remaining` is the remaining fraction of the horizon, and `position` is the preceding fraction of the dataset.
  std::array<double, kHistoryFeatureCount> get_features(double remaining, double position) const {
    const double inverse_count = 1 / (count_ + 2);
    const double mean = sum_ * inverse_count;
    return {last_reward_,
            mean,
            remaining,
            fast_average_,
            slow_average_,
            mean * remaining,
            position,
            sum_ / (count_ + 12),
            std::abs(mean),
            inverse_count,
            std::max(mean - 0.5, 0.0),
            std::min(mean + 0.3, 0.0),
            max_reward_,
            position * position};
  }

  void add_reward(double reward) {
    last_reward_ = reward;
    sum_ += reward;
    count_ += 1;
    fast_average_ += 0.3 * (reward - fast_average_);
    slow_average_ += 0.07 * (reward - slow_average_);
    max_reward_ = std::max(max_reward_, reward);
  }

 private:
  double last_reward_ = 0;
  double sum_ = 0;
  double count_ = 0;
  double fast_average_ = 0;  // exponential moving average
  double slow_average_ = 0;  // exponential moving average
  double max_reward_ = 0;
};

// Generates a row for each step: the regressors, then each policy's weight, then each band's discounted reward,
// then the control variate.
class DesignMatrix {
 public:
  DesignMatrix(const ContrastData& data, const ContrastOptions& options, Monitor& monitor)
      : regressor_count(data.covariate_count + kHistoryFeatureCount),
        band_count(options.lag_edges.size() - 1),
        width(regressor_count + data.policy_count + band_count + 1),
        data_(data),
        options_(options),
        monitor_(monitor) {
    const auto step_count = static_cast<double>(data.rewards.size());
    mean_reward_ = std::accumulate(data.rewards.begin(), data.rewards.end(), 0.0) / step_count;
    double sum_of_squares = 0;
    for (const double reward : data.rewards) sum_of_squares += (reward - mean_reward_) * (reward - mean_reward_);
    inverse_reward_std_ = sum_of_squares > 0 ? std::sqrt(step_count / sum_of_squares) : 0;
    for (size_t episode = 0; episode < data.terminated.size(); ++episode) {
      const int64_t episode_length = data.offsets[episode + 1] - data.offsets[episode];
      max_length_ = std::max(max_length_, std::min(episode_length, options.horizon));
    }

    cumulative_discounts_.assign(1, 0);
    double discount = 1;
    for (int64_t lag = 0; lag <= options.lag_edges.back(); ++lag) {
      if (lag == options.lag_edges[edge_discounts_.size()]) edge_discounts_.push_back(discount);
      cumulative_discounts_.push_back(cumulative_discounts_.back() + discount);
      discount *= options.discount;
    }
  }

  // Calls visit_row(step, row) for the steps within the horizon, in every `stride`th episode. It may modify `row`.
  template <class Visitor>
  void visit_rows(const Visitor& visit_row, size_t stride = 1) const {
    std::vector<double> row(width);
    std::vector<double> returns;
    const double inverse_length = 1 / static_cast<double>(max_length_);
    const double inverse_step_count = 1 / static_cast<double>(data_.rewards.size());
    for (size_t episode = 0; episode < data_.terminated.size(); episode += stride) {
      const int64_t first_step = data_.offsets[episode];
      const int64_t step_count = std::min(data_.offsets[episode + 1] - first_step, options_.horizon);
      returns.resize(step_count + 1);
      returns[step_count] = 0;
      for (int64_t t = step_count - 1; t >= 0; --t) {
        returns[t] = data_.rewards[first_step + t] - mean_reward_ - data_.control_variates[first_step + t] +
                     options_.discount * returns[t + 1];
      }
      RewardHistory history;
      for (int64_t t = 0; t < step_count; ++t) {
        const int64_t step = first_step + t;
        if (step % kInterruptCheckInterval == 0) monitor_.check_interrupt();
        double* out = row.data();
        for (int64_t i = 0; i < data_.covariate_count; ++i) *out++ = data_.covariates[step * data_.covariate_count + i];
        for (const double feature : history.get_features(1 - static_cast<double>(t) * inverse_length,
                                                         static_cast<double>(step) * inverse_step_count)) {
          *out++ = feature;
        }
        for (int64_t i = 0; i < data_.policy_count; ++i) *out++ = data_.weights[step * data_.policy_count + i];
        write_band_rewards(View<double>(returns).subspan(t), options_.horizon - t, data_.terminated[episode], out);
        out[0] += data_.control_variates[step];
        out[band_count] = data_.control_variates[step];
        visit_row(step, row.data());
        history.add_reward((data_.rewards[step] - mean_reward_) * inverse_reward_std_);
      }
    }
  }

  const size_t regressor_count;
  const size_t band_count;
  const size_t width;

 private:
  // Rewards are centered, so a step after truncation counts as the mean, and one after termination as 0.
  void write_band_rewards(View<double> returns, int64_t remaining, bool terminated, double* out) const {
    const int64_t end = length(returns) - 1;
    double return_from_edge = returns[0];
    for (size_t band = 0; band < band_count; ++band) {
      const int64_t band_begin = options_.lag_edges[band];
      const int64_t band_end = options_.lag_edges[band + 1];
      const double return_from_next_edge = edge_discounts_[band + 1] * returns[std::min(band_end, end)];
      out[band] = return_from_edge - return_from_next_edge;
      return_from_edge = return_from_next_edge;
      const int64_t first_lag = std::max(band_begin, end);
      const int64_t end_lag = std::min(band_end, remaining);
      if (terminated && first_lag < end_lag) {
        out[band] -= mean_reward_ * (cumulative_discounts_[end_lag] - cumulative_discounts_[first_lag]);
      }
    }
  }

  const ContrastData& data_;
  const ContrastOptions& options_;
  Monitor& monitor_;
  double mean_reward_;
  double inverse_reward_std_;
  int64_t max_length_ = 1;
  std::vector<double> edge_discounts_;
  std::vector<double> cumulative_discounts_;
};

// Gauss-Jordan elimination on the upper triangle of the (regressors, width) cross-product matrix. Afterwards, column
// j >= regressor_count holds the least-squares coefficients for column j. Collinear regressors get coefficient 0, as
// do all but the first `max_rank`.
void solve_normal_equations(std::vector<double>& matrix, size_t regressor_count, size_t width, int64_t max_rank) {
  std::vector<double> diagonal;
  for (size_t i = 0; i < regressor_count; ++i) {
    for (size_t j = 0; j < i; ++j) matrix[i * width + j] = matrix[j * width + i];
    diagonal.push_back(matrix[i * width + i]);
  }
  int64_t rank = 0;
  for (size_t i = 0; i < regressor_count; ++i) {
    double* const pivot_row = &matrix[i * width];
    const bool is_used = rank < max_rank && pivot_row[i] > std::max(kCollinearityTolerance * diagonal[i], 1e-12);
    const double scale = is_used ? 1 / pivot_row[i] : 0;
    rank += is_used;
    for (size_t j = 0; j < width; ++j) pivot_row[j] *= scale;
    for (size_t other = 0; other < regressor_count; ++other) {
      const double factor = other == i ? 0 : matrix[other * width + i];
      for (size_t j = 0; j < width; ++j) matrix[other * width + j] -= factor * pivot_row[j];
    }
  }
}

}  // namespace

Contrasts compute_contrasts(const ContrastData& data, const ContrastOptions& options, Monitor& monitor) {
  const DesignMatrix design(data, options, monitor);
  const size_t width = design.width;
  const size_t regressor_count = design.regressor_count;
  const size_t policy_count = data.policy_count;
  const size_t first_band = regressor_count + policy_count;

  std::vector<double> means(data.stratum_count * width);
  std::vector<double> stratum_sizes(data.stratum_count);
  design.visit_rows([&](int64_t step, const double* row) {
    double* const sums = &means[data.strata[step] * width];
    for (size_t j = 0; j < width; ++j) sums[j] += row[j];
    stratum_sizes[data.strata[step]] += 1;
  });
  double degrees_of_freedom = 0;
  for (size_t stratum = 0; stratum < stratum_sizes.size(); ++stratum) {
    if (stratum_sizes[stratum] == 0) continue;
    degrees_of_freedom += stratum_sizes[stratum] - 1;
    for (size_t j = 0; j < width; ++j) means[stratum * width + j] /= stratum_sizes[stratum];
  }
  const auto subtract_means = [&](int64_t step, double* row) {
    const double* const stratum_means = &means[data.strata[step] * width];
    for (size_t j = 0; j < width; ++j) row[j] -= stratum_means[j];
  };

  // Errors in the coefficients enter only as a product of two, so a sample of a large chunk suffices.
  const bool is_large = length(data.terminated) >= kMinSampledEpisodes * kSampleStride &&
                        degrees_of_freedom >= kMinSampledRows * kSampleStride;
  const size_t stride = is_large ? kSampleStride : 1;
  std::vector<double> coefficients(regressor_count * width);
  design.visit_rows(
      [&](int64_t step, double* row) {
        subtract_means(step, row);
        for (size_t i = 0; i < regressor_count; ++i) {
          const double value = row[i];
          double* const products = &coefficients[i * width];
          for (size_t j = i; j < width; ++j) products[j] += value * row[j];
        }
      },
      stride);
  solve_normal_equations(coefficients, regressor_count, width,
                         static_cast<int64_t>(degrees_of_freedom) / kMinRowsPerRegressor);

  // Rewards are residualized afterwards, on the sums by cluster, which costs less than doing so on each row.
  std::vector<double> products(data.cluster_count * policy_count * width);
  std::vector<double> unadjusted_squares(policy_count);
  Contrasts result{.sums = std::vector<double>(policy_count * (design.band_count + 1) * data.cluster_count),
                   .squared_weights = std::vector<double>(policy_count),
                   .inflated_squared_weights = std::vector<double>(policy_count)};
  design.visit_rows([&](int64_t step, double* row) {
    const double size = stratum_sizes[data.strata[step]];
    if (size < 2) return;
    subtract_means(step, row);
    const double leave_one_out = size / (size - 1);
    for (size_t policy = 0; policy < policy_count; ++policy) {
      const size_t column = regressor_count + policy;
      double weight = row[column];
      for (size_t i = 0; i < regressor_count; ++i) weight -= coefficients[i * width + column] * row[i];
      unadjusted_squares[policy] += leave_one_out * leave_one_out * row[column] * row[column];
      weight *= leave_one_out;
      result.squared_weights[policy] += weight * weight;
      result.inflated_squared_weights[policy] += leave_one_out * weight * weight;
      double* const sums = &products[(data.clusters[step] * policy_count + policy) * width];
      for (size_t j = 0; j < width; ++j) sums[j] += weight * row[j];
    }
  });

  double* out = result.sums.data();
  for (size_t policy = 0; policy < policy_count; ++policy) {
    // The regressors absorb a part of the weights' variance, and the same part of any effect.
    const double sum_of_squares = result.squared_weights[policy];
    const double scale =
        sum_of_squares > 1e-6 * unadjusted_squares[policy] ? unadjusted_squares[policy] / sum_of_squares : 0;
    for (size_t column = first_band; column < width; ++column) {
      for (int64_t cluster = 0; cluster < data.cluster_count; ++cluster) {
        const double* const sums = &products[(cluster * policy_count + policy) * width];
        double sum = sums[column];
        for (size_t i = 0; i < regressor_count; ++i) sum -= coefficients[i * width + column] * sums[i];
        *out++ = scale * sum;
      }
    }
  }
  return result;
}

}  // namespace markovrep
