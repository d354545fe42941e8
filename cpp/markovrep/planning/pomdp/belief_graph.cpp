#include "markovrep/planning/pomdp/belief_graph.hpp"

namespace markovrep {

BeliefGraph::BeliefGraph(const PomdpView& model, double discount_factor)
    : pomdp(model), discount(discount_factor), expected_rewards(model.row_offsets.size() - 1), filter_(model) {
  for (int64_t row = 0; row < length(expected_rewards); ++row) {
    for (int64_t i = pomdp.row_offsets[row]; i < pomdp.row_offsets[row + 1]; ++i) {
      expected_rewards[row] += pomdp.probabilities[i] * pomdp.rewards[i];
    }
  }
  const SparseEntry start{pomdp.get_start_state(), 1};
  add_row({&start, 1}, 0);
  std::vector<SparseEntry> uniform_belief;
  for (int32_t state = 0; state < pomdp.n_states; ++state) uniform_belief.push_back({state, 1.0 / pomdp.n_states});
  for (int32_t action = 0; action < pomdp.n_actions; ++action) add_row(uniform_belief, action);
}

void BeliefGraph::add_row(Belief belief, int32_t action) {
  double reward = 0;
  for (const auto [state, weight] : belief) reward += weight * expected_rewards[pomdp.get_row(state, action)];
  row_rewards_.push_back(reward);
  for (const auto& posterior : filter_.compute_posteriors(belief, action)) {
    edges_.push_back({posterior.observation, beliefs.get_or_insert(posterior.belief), posterior.probability});
  }
  row_offsets_.push_back(length(edges_));
  first_rows_.resize(size(), -1);
}

void BeliefGraph::expand_belief(int32_t belief) {
  first_rows_[belief] = length(row_rewards_);
  expanded_beliefs.push_back(belief);
  // A copy, because add_row invalidates views into `beliefs`.
  const std::vector<SparseEntry> entries(beliefs[belief].begin(), beliefs[belief].end());
  for (int32_t action = 0; action < pomdp.n_actions; ++action) add_row(entries, action);
}

void BeliefGraph::add_corner_beliefs() {
  for (int32_t state = 0; state < pomdp.n_states; ++state) {
    const SparseEntry point_mass{state, 1};
    corner_beliefs.push_back(beliefs.get_or_insert({&point_mass, 1}));
  }
  first_rows_.resize(size(), -1);
}

double BeliefGraph::compute_expectation(View<Edge> edges, View<double> values) {
  double expectation = 0;
  for (const Edge& edge : edges) expectation += edge.probability * values[edge.child];
  return expectation;
}

GreedyAction BeliefGraph::compute_backup(int32_t belief, View<double> values) const {
  GreedyAction best{};
  for (int32_t action = 0; action < pomdp.n_actions; ++action) {
    const int64_t row = first_rows_[belief] + action;
    const double q_value = row_rewards_[row] + discount * compute_expectation(get_row_edges(row), values);
    if (action == 0 || q_value > best.value) best = {q_value, action};
  }
  return best;
}

}  // namespace markovrep
