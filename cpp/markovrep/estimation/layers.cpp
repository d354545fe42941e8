#include "markovrep/estimation/layers.hpp"

#include <algorithm>
#include <numeric>

namespace markovrep {
namespace {

constexpr int64_t kInterruptCheckInterval = 256;  // in steps
// Smaller probabilities are flushed to zero, because subnormal arithmetic would slow every later step.
constexpr double kMinProbability = 1e-200;

}  // namespace

ForwardPass run_forward_pass(const UnrolledChain& chain, View<double> initial_distribution, Monitor& monitor) {
  ForwardPass result;
  std::vector<double> mass(initial_distribution.begin(), initial_distribution.end());
  std::vector<double> next_mass;
  for (int64_t step = 0; step < length(chain.layer_by_step); ++step) {
    if (step % kInterruptCheckInterval == 0) monitor.check_interrupt();
    const Layer& layer = chain.layers[chain.layer_by_step[step]];
    double supported_mass = 0;
    double no_successor_mass = 0;
    for (size_t i = 0; i < layer.nodes.size(); ++i) {
      supported_mass += mass[layer.nodes[i]];
      if (layer.lacks_successors[i]) no_successor_mass += mass[layer.nodes[i]];
    }
    result.supported_mass.push_back(supported_mass);
    result.unsupported_mass.push_back(std::accumulate(mass.begin(), mass.end(), 0.0) - supported_mass);
    result.no_successor_mass.push_back(no_successor_mass);
    result.masses.insert(result.masses.end(), mass.begin(), mass.end());

    next_mass.assign(layer.next_node_count + 1, 0);
    for (size_t i = 0; i < layer.entries.size(); ++i) {
      next_mass[layer.successors[i]] +=
          mass[layer.nodes[layer.source_indices[i]]] * chain.probabilities[layer.entries[i]];
    }
    next_mass.pop_back();
    for (double& probability : next_mass) probability = probability < kMinProbability ? 0 : probability;
    mass.swap(next_mass);
  }
  return result;
}

BackwardPass run_backward_pass(const UnrolledChain& chain, View<double> masses, const BackwardOptions& options,
                               Monitor& monitor) {
  BackwardPass result;
  result.occupancy.resize(options.time_index_count * options.state_action_count);
  result.value_ranges.resize(options.rewards.size());
  result.influence.resize(chain.probabilities.size());
  std::vector<double> values(chain.layers[chain.layer_by_step.back()].next_node_count);
  std::vector<double> expected_next_values;
  double remaining_weight = 0;
  for (int64_t step = length(chain.layer_by_step) - 1; step >= 0; --step) {
    if (step % kInterruptCheckInterval == 0) monitor.check_interrupt();
    const Layer& layer = chain.layers[chain.layer_by_step[step]];
    const size_t node_count = step == 0 ? masses.size() : chain.layers[chain.layer_by_step[step - 1]].next_node_count;
    const View<double> mass = masses.last(node_count);
    masses = masses.first(masses.size() - node_count);

    values.push_back(0);  // termination
    expected_next_values.assign(layer.nodes.size(), 0);
    double min_next_value = layer.entries.empty() ? 0 : values[layer.successors[0]];
    double max_next_value = min_next_value;
    for (size_t i = 0; i < layer.entries.size(); ++i) {
      const double value = values[layer.successors[i]];
      expected_next_values[layer.source_indices[i]] += chain.probabilities[layer.entries[i]] * value;
      min_next_value = std::min(min_next_value, value);
      max_next_value = std::max(max_next_value, value);
    }
    for (size_t i = 0; i < layer.entries.size(); ++i) {
      const int64_t source = layer.source_indices[i];
      result.influence[layer.entries[i]] +=
          mass[layer.nodes[source]] * (values[layer.successors[i]] - expected_next_values[source]);
    }

    const double weight = options.weights[step];
    const double fallback_value = options.unsupported_reward * remaining_weight;
    const int64_t time_index = std::min(step, options.time_index_count - 1);
    remaining_weight += weight;
    values.assign(node_count, options.unsupported_reward * remaining_weight);
    for (size_t i = 0; i < layer.nodes.size(); ++i) {
      const int64_t node = layer.nodes[i], row = layer.rows[i];
      result.occupancy[time_index * options.state_action_count + row % options.state_action_count] +=
          mass[node] * weight;
      result.value_ranges[row] += mass[node] * (max_next_value - min_next_value);
      values[node] =
          weight * options.rewards[row] + (layer.lacks_successors[i] ? fallback_value : expected_next_values[i]);
    }
  }
  result.initial_values = std::move(values);
  return result;
}

}  // namespace markovrep
