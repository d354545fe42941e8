#include "markovrep/planning/pomdp/upper_bound.hpp"

#include "markovrep/planning/bellman.hpp"

namespace markovrep {
namespace {

constexpr double kInformedBoundTolerance = 1e-3;  // relative
constexpr int64_t kMaxInformedBoundOperations = 300'000'000;
constexpr int kMaxSweeps = 1000;

// Returns one alpha vector per action, with shape (actions, states). Every iterate is an upper bound once the maximum
// increase of all further sweeps is added to it.
std::vector<double> compute_fast_informed_bound(const BeliefGraph& graph, Monitor& monitor) {
  const PomdpView& pomdp = graph.pomdp;
  const int64_t n_actions = pomdp.n_actions;
  const int64_t n_rows = pomdp.n_states * n_actions;
  const double error_factor = graph.discount / (1 - graph.discount);
  std::vector<double> q_values(n_rows);
  std::vector<double> new_q_values(n_rows);
  std::vector<double> partial_sums(pomdp.n_observations * n_actions);  // by observation and next action
  std::vector<int32_t> row_observations;
  std::vector<int64_t> last_backup_by_observation(pomdp.n_observations, -1);
  int64_t n_backups = 0;
  for (int64_t operation_count = 0;; operation_count += length(pomdp.targets) * n_actions) {
    SweepStatistics statistics;
    for (int64_t row = 0; row < n_rows; ++row, ++n_backups) {
      if (n_backups % 1024 == 1023) monitor.check_interrupt();
      for (int64_t i = pomdp.row_offsets[row]; i < pomdp.row_offsets[row + 1]; ++i) {
        const int32_t observation = pomdp.observations[i];
        if (std::exchange(last_backup_by_observation[observation], n_backups) != n_backups) {
          row_observations.push_back(observation);
        }
        double* sums = &partial_sums[observation * n_actions];
        for (int64_t action = 0; action < n_actions; ++action) {
          sums[action] += pomdp.probabilities[i] * q_values[pomdp.get_row(pomdp.targets[i], action)];
        }
      }
      double next_value = 0;
      for (; !row_observations.empty(); row_observations.pop_back()) {
        const std::span<double> sums(&partial_sums[row_observations.back() * n_actions], n_actions);
        next_value += std::ranges::max(sums);
        std::ranges::fill(sums, 0);
      }
      new_q_values[row] = graph.expected_rewards[row] + graph.discount * next_value;
      statistics.record_update(q_values[row], new_q_values[row]);
    }
    q_values.swap(new_q_values);
    const double error = error_factor * statistics.get_half_span();
    const double value_scale = statistics.max_abs_value + error_factor * statistics.get_max_norm();
    if (error > kInformedBoundTolerance * value_scale && operation_count < kMaxInformedBoundOperations) continue;

    std::vector<double> alpha_values = std::move(new_q_values);  // reuses the allocation
    for (int64_t row = 0; row < n_rows; ++row) {
      const int64_t state = row / n_actions;
      const int64_t action = row % n_actions;
      alpha_values[action * pomdp.n_states + state] = q_values[row] + error_factor * statistics.max_change;
    }
    return alpha_values;
  }
}

}  // namespace

UpperBound::UpperBound(const BeliefGraph& graph, Monitor& monitor)
    : graph_(graph),
      monitor_(monitor),
      informed_bound_(compute_fast_informed_bound(graph, monitor), graph.pomdp.n_states),
      dense_belief_(graph.pomdp.n_states) {
  for (int32_t state = 0; state < graph.pomdp.n_states; ++state) {
    const SparseEntry point_mass{state, 1};
    corner_values_.push_back(informed_bound_.find_maximum({&point_mass, 1}).value);
  }
  initialize_new_beliefs();
}

void UpperBound::initialize_new_beliefs() {
  interpolations_.resize(graph_.size());
  for (auto belief = static_cast<int32_t>(values.size()); belief < graph_.size(); ++belief) {
    if (belief % 256 == 255) monitor_.check_interrupt();
    values.push_back(informed_bound_.find_maximum(graph_.beliefs[belief]).value);
    update_interpolation(belief);
  }
}

void UpperBound::update_interpolation(int32_t belief) {
  const Belief entries = graph_.beliefs[belief];
  for (const auto [state, weight] : entries) dense_belief_[state] = weight;
  Interpolation best;
  double max_improvement = 0;
  for (const SupportPoint& point : support_points_) {
    if (point.improvement <= max_improvement) break;
    double coefficient = 1;
    for (const auto [state, weight] : graph_.beliefs[point.belief]) {
      operation_count += 4;
      if (dense_belief_[state] < coefficient * weight) {
        coefficient = dense_belief_[state] / weight;
        if (coefficient * point.improvement <= max_improvement) break;
      }
    }
    if (coefficient * point.improvement > max_improvement) {
      max_improvement = coefficient * point.improvement;
      best = {point.belief, coefficient};
    }
  }
  if (best.support_belief >= 0) {
    for (const auto [state, weight] : graph_.beliefs[best.support_belief]) {
      dense_belief_[state] -= best.coefficient * weight;
    }
    remainder_.clear();
    for (const SparseEntry& entry : entries) {
      remainder_.push_back({entry.index, std::max(dense_belief_[entry.index], 0.0)});
    }
    best.remainder_value = informed_bound_.find_maximum(remainder_).value;
    values[belief] = std::min(values[belief], best.coefficient * values[best.support_belief] + best.remainder_value);
  }
  for (const SparseEntry& entry : entries) dense_belief_[entry.index] = 0;
  interpolations_[belief] = best;
}

double UpperBound::compute_interpolated_value(int32_t belief) const {
  const auto& [support_belief, coefficient, remainder_value] = interpolations_[belief];
  const bool has_support = support_belief >= 0;
  const double informed_value = has_support ? coefficient * values[support_belief] + remainder_value : values[belief];
  if (graph_.corner_beliefs.empty()) return informed_value;
  // Alternatively, the remainder is bounded by the corner values.
  const auto interpolate_corners = [&](int32_t index) {
    double value = 0;
    for (const auto [state, weight] : graph_.beliefs[index]) value += weight * values[graph_.corner_beliefs[state]];
    return value;
  };
  const double correction =
      has_support ? coefficient * (values[support_belief] - interpolate_corners(support_belief)) : 0;
  return std::min(informed_value, interpolate_corners(belief) + correction);
}

void UpperBound::improve_bound(double tolerance) {
  for (size_t state = 0; state < graph_.corner_beliefs.size(); ++state) {
    corner_values_[state] = values[graph_.corner_beliefs[state]];
  }
  support_points_.clear();
  for (const int32_t belief : graph_.expanded_beliefs) {
    double improvement = -values[belief];
    for (const auto [state, weight] : graph_.beliefs[belief]) improvement += weight * corner_values_[state];
    support_points_.push_back({belief, improvement});
  }
  std::ranges::stable_sort(support_points_, std::greater{}, &SupportPoint::improvement);
  for (int32_t belief = 0; belief < graph_.size(); ++belief) {
    if (belief % 256 == 255) monitor_.check_interrupt();
    update_interpolation(belief);
  }
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if (graph_.size() > 1000) monitor_.check_interrupt();
    double max_decrease = 0;
    for (int32_t belief = graph_.size() - 1; belief >= 0; --belief) {
      double value = compute_interpolated_value(belief);
      if (graph_.is_expanded(belief)) value = std::min(value, graph_.compute_backup(belief, values).value);
      max_decrease = std::max(max_decrease, values[belief] - value);
      values[belief] = std::min(values[belief], value);
    }
    operation_count += 8 * int64_t{graph_.size()};
    if (!graph_.corner_beliefs.empty()) operation_count += 4 * length(graph_.beliefs.entries);
    if (max_decrease <= tolerance * (1 - graph_.discount)) break;
  }
}

}  // namespace markovrep
