#include "markovrep/planning/pomdp/lower_bound.hpp"

#include <set>

#include "markovrep/automata/machine.hpp"

namespace markovrep {
namespace {

// The relative improvement in value that justifies a controller with more nodes.
constexpr double kMinRelativeImprovement = 1e-6;

}  // namespace

LowerBound::LowerBound(const BeliefGraph& graph, Monitor& monitor) : graph_(graph), monitor_(monitor) {
  // The blind policies: each node repeats one action.
  Controller blind_controller = create_controller(graph.pomdp.n_actions);
  for (int32_t action = 0; action < graph.pomdp.n_actions; ++action) {
    blind_controller.actions[action] = action;
    for (const auto& edge : graph.get_uniform_belief_edges(action)) {
      get_node_successors(blind_controller, action)[edge.observation] = action;
    }
  }
  blind_controller.compute_values(graph, 0, monitor);
  update_vectors(blind_controller, {});
}

Controller LowerBound::create_controller(int64_t n_nodes) const {
  return {Buffer<int32_t>(n_nodes), Buffer<int32_t>(n_nodes * graph_.pomdp.n_observations, kNoTransition), {}};
}

std::span<int32_t> LowerBound::get_node_successors(Controller& controller, int64_t node) const {
  const int64_t n_observations = graph_.pomdp.n_observations;
  return std::span(controller.successors).subspan(node * n_observations, n_observations);
}

void LowerBound::initialize_new_beliefs() {
  for (auto belief = static_cast<int32_t>(values.size()); belief < graph_.size(); ++belief) {
    if (belief % 256 == 255) monitor_.check_interrupt();
    const auto [index, value] = alpha_vectors_.find_maximum(graph_.beliefs[belief]);
    best_vector_by_belief_.push_back(index);
    values.push_back(value);
    operation_count += (alpha_vectors_.size() + 8) * length(graph_.beliefs[belief]) / 2;
  }
}

template <class NodeSelector>
void LowerBound::assign_successors(const BeliefAction& source, std::span<int32_t> successors,
                                   const NodeSelector& select_node) const {
  for (const auto& edge : graph_.get_edges(source.belief, source.action)) {
    successors[edge.observation] = select_node(edge.child);
  }
  // The node may also be used at other beliefs, from which more observations are possible.
  for (const auto& edge : graph_.get_uniform_belief_edges(source.action)) {
    if (successors[edge.observation] == kNoTransition) successors[edge.observation] = select_node(edge.child);
  }
}

void LowerBound::improve_bound(double tolerance) {
  const PomdpView& pomdp = graph_.pomdp;
  std::set<std::vector<int32_t>> conditional_plans;
  std::vector<BeliefAction> node_sources;
  std::vector<double> backed_up_values;  // shape (nodes, states)
  for (const int32_t belief : graph_.expanded_beliefs) {
    const BeliefAction source{belief, graph_.compute_backup(belief, values).action};
    // The alpha vector for each observation, followed by the action.
    std::vector<int32_t> plan(pomdp.n_observations, kNoTransition);
    assign_successors(source, plan, [&](int32_t child) { return best_vector_by_belief_[child]; });
    plan.push_back(source.action);
    if (!conditional_plans.insert(plan).second) continue;
    monitor_.check_interrupt();
    node_sources.push_back(source);
    for (int32_t state = 0; state < pomdp.n_states; ++state) {
      const int64_t row = pomdp.get_row(state, source.action);
      double next_value = 0;
      for (int64_t i = pomdp.row_offsets[row]; i < pomdp.row_offsets[row + 1]; ++i) {
        next_value += pomdp.probabilities[i] * alpha_vectors_.get_value(plan[pomdp.observations[i]], pomdp.targets[i]);
      }
      backed_up_values.push_back(graph_.expected_rewards[row] + graph_.discount * next_value);
    }
  }

  AlphaVectors new_vectors(backed_up_values, pomdp.n_states);
  std::vector<int32_t> node_by_belief(graph_.size(), -1);
  const auto find_best_node = [&](int32_t belief) {
    if (node_by_belief[belief] < 0) node_by_belief[belief] = new_vectors.find_maximum(graph_.beliefs[belief]).index;
    return node_by_belief[belief];
  };
  Controller controller = create_controller(length(node_sources));
  for (int64_t node = 0; node < controller.size(); ++node) {
    if (node % 64 == 63) monitor_.check_interrupt();
    controller.actions[node] = node_sources[node].action;
    assign_successors(node_sources[node], get_node_successors(controller, node), find_best_node);
  }
  controller.values = backed_up_values;
  controller.merge_equivalent_nodes(pomdp.n_observations, monitor_);
  controller.compute_values(graph_, tolerance, monitor_);
  const int64_t n_chain_entries = controller.size() * length(pomdp.targets) / pomdp.n_actions;
  operation_count += 100 * (n_chain_entries + length(graph_.expanded_beliefs));
  update_vectors(controller, std::move(backed_up_values));
}

void LowerBound::try_graph_controller(double tolerance) {
  const PomdpView& pomdp = graph_.pomdp;
  // Resets the alpha vectors to the nodes of `best_controller`.
  update_vectors(Controller(best_controller), {});
  for (double max_increase = kInfinity; max_increase > tolerance * (1 - graph_.discount);) {
    monitor_.check_interrupt();
    max_increase = 0;
    for (int64_t i = length(graph_.expanded_beliefs) - 1; i >= 0; --i) {
      const int32_t belief = graph_.expanded_beliefs[i];
      const double value = std::max(values[belief], graph_.compute_backup(belief, values).value);
      max_increase = std::max(max_increase, value - values[belief]);
      values[belief] = value;
    }
  }
  std::vector<int32_t> node_by_belief = best_vector_by_belief_;
  Controller controller = best_controller;
  for (const int32_t belief : graph_.expanded_beliefs) {
    node_by_belief[belief] = controller.size();
    controller.actions.push_back(graph_.compute_backup(belief, values).action);
  }
  controller.successors.resize(int64_t{controller.size()} * pomdp.n_observations, kNoTransition);
  controller.values.resize(int64_t{controller.size()} * pomdp.n_states);
  for (const int32_t belief : graph_.expanded_beliefs) {
    const int64_t node = node_by_belief[belief];
    assign_successors({belief, controller.actions[node]}, get_node_successors(controller, node),
                      [&](int32_t child) { return node_by_belief[child]; });
  }
  controller.merge_equivalent_nodes(pomdp.n_observations, monitor_);
  controller.compute_values(graph_, tolerance, monitor_);
  update_vectors(controller, {});
}

// Replaces the alpha vectors with those of `controller`. If `extra_vectors` is not empty, takes the union and prunes
// every vector that is not maximal at an expanded belief.
void LowerBound::update_vectors(const Controller& controller, std::vector<double> extra_vectors) {
  const int32_t n_states = graph_.pomdp.n_states;
  alpha_vectors_ = AlphaVectors(controller.values, n_states);
  double value = -controller.error_bound;
  for (const auto& edge : graph_.get_initial_edges()) {
    value += edge.probability * alpha_vectors_.find_maximum(graph_.beliefs[edge.child]).value;
  }
  const double margin = controller.size() > best_controller.size() ? kMinRelativeImprovement * std::abs(value) : 0;
  if (value - margin > best_value) {
    best_value = value;
    best_controller = controller;
  }
  if (!extra_vectors.empty()) {
    std::vector<double> candidate_values = std::move(extra_vectors);
    candidate_values.insert(candidate_values.end(), controller.values.begin(), controller.values.end());
    AlphaVectors candidates(candidate_values, n_states);
    std::vector<bool> is_selected(candidates.size());
    std::vector<double> selected_values;
    for (const int32_t belief : graph_.expanded_beliefs) {
      monitor_.check_interrupt();
      const int64_t index = candidates.find_maximum(graph_.beliefs[belief]).index;
      if (is_selected[index]) continue;
      is_selected[index] = true;
      const auto begin = candidate_values.begin() + index * n_states;
      selected_values.insert(selected_values.end(), begin, begin + n_states);
    }
    alpha_vectors_ = AlphaVectors(selected_values, n_states);
  }
  values.clear();
  best_vector_by_belief_.clear();
  initialize_new_beliefs();
}

}  // namespace markovrep
