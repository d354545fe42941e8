#include "markovrep/planning/pomdp/search.hpp"

#include <cmath>
#include <queue>

#include "markovrep/automata/machine.hpp"
#include "markovrep/planning/pomdp/lower_bound.hpp"
#include "markovrep/planning/pomdp/upper_bound.hpp"

namespace markovrep {
namespace {

constexpr int64_t kMinBeliefsPerCorner = 3;  // corner beliefs do not justify their cost in a smaller graph
constexpr int kMaxRoundsWithoutExpansion = 30;
constexpr double kMinRelativeGap = 1e-9;
// How the occupancy of a belief is divided if the bounds disagree about its greedy action.
constexpr double kUpperPolicyWeight = 0.7;
constexpr double kLowerPolicyWeight = 0.3;

class BeliefSearch {
 public:
  BeliefSearch(const PomdpView& pomdp, double discount, Monitor& monitor)
      : graph(pomdp, discount), upper(graph, monitor), lower(graph, monitor), monitor_(monitor) {
    // An indexed loop, because expansion reallocates the edges.
    for (size_t i = 0; i < graph.get_initial_edges().size(); ++i) expand_belief(graph.get_initial_edges()[i].child);
  }

  double compute_upper_value() const { return graph.compute_initial_value(upper.values); }
  double compute_gap() const { return compute_upper_value() - lower.best_value; }
  double compute_value_scale() const { return std::max(std::abs(compute_upper_value()), std::abs(lower.best_value)); }

  // Propagates discounted occupancy from the initial beliefs under the greedy policies of both bounds, and expands the
  // fringe beliefs that it reaches. Beliefs are processed in decreasing order of occupancy times gap.
  void expand_graph(int64_t max_expanded) {
    if (graph.corner_beliefs.empty() && length(graph.expanded_beliefs) >= kMinBeliefsPerCorner * graph.pomdp.n_states) {
      graph.add_corner_beliefs();
      initialize_new_beliefs();
    }
    std::vector<double> pending_occupancy(graph.size());
    std::priority_queue<std::pair<double, int32_t>> queue;
    const auto compute_priority = [&](int32_t belief) {
      return pending_occupancy[belief] * (upper.values[belief] - lower.values[belief]);
    };
    const auto propagate_occupancy = [&](View<BeliefGraph::Edge> edges, double occupancy) {
      for (const auto& edge : edges) {
        pending_occupancy[edge.child] += occupancy * edge.probability;
        queue.emplace(compute_priority(edge.child), edge.child);
      }
    };
    propagate_occupancy(graph.get_initial_edges(), 1);
    for (const int32_t corner : graph.corner_beliefs) {
      const BeliefGraph::Edge edge{.observation = 0, .child = corner, .probability = 1.0 / graph.pomdp.n_states};
      propagate_occupancy({&edge, 1}, 1);
    }
    const double min_priority = 1e-9 * compute_gap();
    const int64_t max_steps = 50 * max_expanded;
    for (int64_t n_steps = 0; length(graph.expanded_beliefs) < max_expanded && !queue.empty() && n_steps < max_steps;) {
      const auto [priority, belief] = queue.top();
      queue.pop();
      const bool is_stale = priority != compute_priority(belief);
      if (is_stale || !(priority > min_priority)) continue;
      if (++n_steps % 64 == 0) monitor_.check_interrupt();
      if (!graph.is_expanded(belief)) {
        expand_belief(belief);
        pending_occupancy.resize(graph.size());
      }
      const double occupancy = graph.discount * std::exchange(pending_occupancy[belief], 0);
      const int32_t upper_action = graph.compute_backup(belief, upper.values).action;
      const int32_t lower_action = graph.compute_backup(belief, lower.values).action;
      if (upper_action == lower_action) {
        propagate_occupancy(graph.get_edges(belief, upper_action), occupancy);
      } else {
        propagate_occupancy(graph.get_edges(belief, upper_action), kUpperPolicyWeight * occupancy);
        propagate_occupancy(graph.get_edges(belief, lower_action), kLowerPolicyWeight * occupancy);
      }
      upper.operation_count += 100 * length(graph.get_edges(belief, upper_action));
    }
  }

  void improve_bounds() {
    for (int round = 0; round < 2; ++round) lower.improve_bound(compute_gap() / 100);
    upper.improve_bound(compute_gap() / 100);
  }

  BeliefGraph graph;
  UpperBound upper;
  LowerBound lower;

 private:
  void initialize_new_beliefs() {
    upper.initialize_new_beliefs();
    lower.initialize_new_beliefs();
  }

  void expand_belief(int32_t belief) {
    if (graph.is_expanded(belief)) return;
    monitor_.check_interrupt();
    graph.expand_belief(belief);
    initialize_new_beliefs();
    upper.values[belief] = std::min(upper.values[belief], graph.compute_backup(belief, upper.values).value);
  }

  Monitor& monitor_;
};

// Evaluates the best controller exactly, and removes the nodes that are unreachable from the initial beliefs.
PomdpSolution extract_solution(BeliefSearch& search, Monitor& monitor) {
  const int32_t n_observations = search.graph.pomdp.n_observations;
  Controller& controller = search.lower.best_controller;
  controller.compute_values(search.graph, 0, monitor);
  AlphaVectors alpha_vectors(controller.values, search.graph.pomdp.n_states);
  PomdpSolution solution;

  // A temporary root node maps each first observation to its initial node.
  const int32_t root = controller.size();
  controller.successors.resize(controller.successors.size() + n_observations, kNoTransition);
  for (const auto& edge : search.graph.get_initial_edges()) {
    const auto [node, value] = alpha_vectors.find_maximum(search.graph.beliefs[edge.child]);
    controller.successors[int64_t{root} * n_observations + edge.observation] = node;
    solution.value += edge.probability * value;
  }
  const Submachine reachable = extract_reachable_part(
      {.n_states = root + 1, .n_inputs = n_observations, .initial_state = root, .targets = controller.successors});

  // The root is state 0 of `reachable`, so removing it decrements every index.
  for (size_t i = 1; i < reachable.original_states.size(); ++i) {
    solution.controller.actions.push_back(controller.actions[reachable.original_states[i]]);
  }
  for (int64_t i = 0; i < length(reachable.targets); ++i) {
    Buffer<int32_t>& nodes = i < n_observations ? solution.initial_nodes : solution.controller.successors;
    nodes.push_back(std::max(reachable.targets[i] - 1, kNoTransition));
  }
  solution.upper_bound = std::max(search.compute_upper_value(), solution.value) + controller.error_bound;
  return solution;
}

}  // namespace

PomdpSolution solve_pomdp(const PomdpView& pomdp, double discount, const PomdpSolverOptions& options,
                          Monitor& monitor) {
  BeliefSearch search(pomdp, discount, monitor);
  const auto has_converged = [&] {
    return !(search.compute_gap() > std::max(options.relative_gap, kMinRelativeGap) * search.compute_value_scale());
  };
  int n_rounds_without_expansion = 0;
  while (!has_converged() && n_rounds_without_expansion < kMaxRoundsWithoutExpansion) {
    if (search.upper.operation_count + search.lower.operation_count > options.operation_budget) break;
    const int64_t n_expanded = length(search.graph.expanded_beliefs);
    const double previous_gap = search.compute_gap();
    const double previous_value = search.lower.best_value;
    search.expand_graph(std::min(options.max_beliefs, n_expanded + 6 + n_expanded / 2));
    search.improve_bounds();
    if (length(search.graph.expanded_beliefs) > n_expanded || has_converged()) continue;

    // The graph has stopped growing. A round with negligible improvement counts as a third of the round limit.
    const bool is_graph_full = n_expanded >= options.max_beliefs;
    if (!is_graph_full) search.lower.try_graph_controller(search.compute_gap() / 100);
    const double improvement =
        is_graph_full ? search.lower.best_value - previous_value : previous_gap - search.compute_gap();
    n_rounds_without_expansion += improvement > previous_gap / 1000 ? 1 : kMaxRoundsWithoutExpansion / 3;
  }
  return extract_solution(search, monitor);
}

}  // namespace markovrep
