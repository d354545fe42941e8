#include "markovrep/learning/registers/automaton_builder.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "markovrep/learning/registers/factorization.hpp"
#include "markovrep/learning/shrinkage.hpp"

namespace markovrep {
namespace {

// The Good-Turing estimate of the missing mass is the fraction of steps whose observation occurred only once. Above
// this threshold, a register state is expected to encounter new observations.
constexpr double kMissingMassThreshold = 0.01;
constexpr int64_t kMinSingletonCount = 3;
constexpr int64_t kMaxCompletedEdges = 1 << 20;
constexpr double kEvidenceThreshold = 8;  // in nats

class AutomatonBuilder {
 public:
  AutomatonBuilder(const RegisterRules& register_rules, bool conditions_on_observation, const EncodedBatch& batch,
                   const RewardTree& reward_tree)
      : get_next_register_state_(register_rules, reward_tree),
        batch_(batch),
        conditions_on_observation_(conditions_on_observation) {
    for (const RuleSet& rules : register_rules.registers) {
      for (const Rule& rule : rules) automaton_.reads_rewards |= rule.pattern.reward_bin != kUnspecified;
    }
  }

  RegisterAutomaton build_from_counts(TransitionCounts counts, View<int64_t> initial_counts) && {
    add_initial_edges(initial_counts);
    std::vector<std::vector<Step>> steps_by_observation(conditions_on_observation_ ? batch_.n_observations : 1);
    const auto get_logged_steps = [&](int32_t state) -> std::vector<Step>& {
      return steps_by_observation[conditions_on_observation_ ? observation_by_state_[state] : 0];
    };
    IndexMap step_indices;
    std::vector<int64_t> visit_counts;  // by state
    for (size_t i = 0; i < counts.counts.size(); ++i) {
      const int32_t source = get_or_insert_state(counts.states[i], counts.observations[i]);
      counts.states[i] = source;
      visit_counts.resize(state_indices_.size());
      visit_counts[source] += counts.counts[i];
      const uint32_t code = counts.transition_codes[i];
      if (!batch_.has_successor(code)) continue;
      const Step step{.observation = observation_by_state_[source],
                      .action = batch_.get_action(code),
                      .reward_bin = automaton_.reads_rewards ? batch_.get_reward_bin(code) : 0,
                      .next_observation = batch_.get_next_observation(code)};
      add_edge(source, step, counts.counts[i], true);
      const int32_t old_size = step_indices.size();
      if (step_indices.get_or_insert(step.compute_hash()) == old_size) get_logged_steps(source).push_back(step);
    }
    if (conditions_on_observation_) complete_sparse_register_states(visit_counts);
    // The rules also define the successor for steps that were logged only in other register states.
    for (int32_t source = 0; source < state_indices_.size() && automaton_.edges.size() < kMaxCompletedEdges; ++source) {
      for (const Step& step : get_logged_steps(source)) add_edge(source, step, 0, false);
    }
    automaton_.counts = std::move(counts);
    return std::move(automaton_);
  }

 private:
  uint64_t make_state_key(int32_t register_state, int32_t observation) const {
    return pack_pair(register_state, conditions_on_observation_ ? observation : kUnspecified);
  }

  int32_t get_or_insert_state(int32_t register_state, int32_t observation) {
    const int32_t state = state_indices_.get_or_insert(make_state_key(register_state, observation));
    if (state == length(automaton_.register_states)) {
      automaton_.register_states.push_back(register_state);
      observation_by_state_.push_back(conditions_on_observation_ ? observation : kUnspecified);
      automaton_.pooling_groups.push_back(conditions_on_observation_ ? observation : 0);
    }
    return state;
  }

  void add_edge(int32_t source, const Step& step, int64_t visit_count, bool can_add_state) {
    const int32_t action = std::max(step.action, 0);
    const int32_t reward_bin = std::max(step.reward_bin, 0);
    const int32_t observation = step.next_observation;
    const uint64_t edge_key = hash_tuple(source, action, reward_bin, observation);
    if (const int32_t edge = edge_indices_.find(edge_key); edge != IndexMap::kNotFound) {
      automaton_.edges.visits[edge] += visit_count;
      return;
    }
    const int32_t register_state =
        get_next_register_state_(source == kStartState ? kStartState : automaton_.register_states[source], step);
    if (!can_add_state && state_indices_.find(make_state_key(register_state, observation)) == IndexMap::kNotFound)
      return;
    edge_indices_.get_or_insert(edge_key);
    const int32_t target = get_or_insert_state(register_state, observation);
    automaton_.edges.add_edge(source, action, reward_bin, observation, target, visit_count);
  }

  void add_initial_edges(View<int64_t> initial_counts) {
    for (int32_t observation = 0; observation < batch_.n_observations; ++observation) {
      const int64_t count = initial_counts[observation];
      if (count > 0) add_edge(kStartState, {.next_observation = observation}, count, true);
    }
  }

  // Adds an edge for every observation to register states above kMissingMassThreshold, so that a rare observation does
  // not make the automaton lose the register state.
  void complete_sparse_register_states(const std::vector<int64_t>& visit_counts) {
    struct Coverage {
      int64_t n_steps = 0;
      int64_t n_singletons = 0;
      int32_t first_state = 0;
    };
    std::map<int32_t, Coverage> coverage_by_register_state;
    for (int32_t state = 0; state < length(visit_counts); ++state) {
      const int32_t register_state = automaton_.register_states[state];
      Coverage& coverage =
          coverage_by_register_state.try_emplace(register_state, Coverage{.first_state = state}).first->second;
      coverage.n_steps += visit_counts[state];
      coverage.n_singletons += visit_counts[state] == 1;
    }
    if (coverage_by_register_state.size() == 1) return;
    std::set<int32_t> next_observations;
    for (int64_t edge = 0; edge < automaton_.edges.size(); ++edge) {
      if (automaton_.edges.sources[edge] != kStartState) next_observations.insert(automaton_.edges.observations[edge]);
    }
    for (const auto& [register_state, coverage] : coverage_by_register_state) {
      const double max_singletons = kMissingMassThreshold * static_cast<double>(coverage.n_steps);
      if (coverage.n_singletons < kMinSingletonCount || static_cast<double>(coverage.n_singletons) <= max_singletons)
        continue;
      for (const int32_t next_observation : next_observations) {
        const Step step{.observation = observation_by_state_[coverage.first_state],
                        .action = 0,
                        .reward_bin = 0,
                        .next_observation = next_observation};
        add_edge(coverage.first_state, step, 0, true);
      }
    }
  }

  RegisterStateFunction get_next_register_state_;
  const EncodedBatch& batch_;
  bool conditions_on_observation_;
  IndexMap state_indices_;
  IndexMap edge_indices_;
  std::vector<int32_t> observation_by_state_;  // kUnspecified unless conditions_on_observation_
  RegisterAutomaton automaton_;
};

// Whether an outcome depends on the observation, given the register state and the action. The search selected the model
// structure on a sample, which may have been too small to show the effect of a rare observation.
bool has_observation_dependence(const TransitionCounts& counts, const EncodedBatch& batch) {
  for (const TargetVariable target : {kRewardTarget, kObservationTarget}) {
    WeightCounter parents;       // by (state, action)
    WeightCounter parent_cells;  // by (parent, category)
    IndexMap children;           // of (parent, observation)
    WeightCounter child_cells;   // by (child, category)
    std::vector<int64_t> parent_by_child;
    std::vector<int64_t> child_by_cell;
    std::vector<int64_t> parent_cell_by_cell;
    for (size_t i = 0; i < counts.counts.size(); ++i) {
      const uint32_t code = counts.transition_codes[i];
      const int32_t category = get_outcome_category(target, batch, code);
      if (category == kMissingObservation) continue;
      const auto count = static_cast<double>(counts.counts[i]);
      const int32_t parent = parents.add_weight(pack_pair(counts.states[i], batch.get_action(code)), count);
      const int32_t parent_cell = parent_cells.add_weight(pack_pair(parent, category), count);
      const int32_t child = children.get_or_insert(pack_pair(parent, counts.observations[i]));
      if (child == length(parent_by_child)) parent_by_child.push_back(parent);
      if (child_cells.add_weight(pack_pair(child, category), count) < length(child_by_cell)) continue;
      child_by_cell.push_back(child);
      parent_cell_by_cell.push_back(parent_cell);
    }
    std::vector<double> parent_probabilities;
    for (size_t cell = 0; cell < child_by_cell.size(); ++cell) {
      const double parent_total = parents.counts[parent_by_child[child_by_cell[cell]]];
      parent_probabilities.push_back(parent_cells.counts[parent_cell_by_cell[cell]] / parent_total);
    }
    const Shrinkage shrinkage = shrink_to_parents({.parent_indices = parent_by_child,
                                                   .child_indices = child_by_cell,
                                                   .counts = child_cells.counts,
                                                   .parent_probabilities = parent_probabilities});
    if (shrinkage.evidence > kEvidenceThreshold) return true;
  }
  return false;
}

}  // namespace

RegisterAutomaton build_automaton(const RegisterRules& register_rules, const RewardTree& reward_tree,
                                  const EncodedBatch& batch, TransitionCounts counts, View<int64_t> initial_counts) {
  const bool adds_observation = !register_rules.conditions_on_observation &&
                                register_rules.can_condition_on_observation &&
                                has_observation_dependence(counts, batch);
  const bool conditions_on_observation = register_rules.conditions_on_observation || adds_observation;
  RegisterAutomaton automaton = AutomatonBuilder(register_rules, conditions_on_observation, batch, reward_tree)
                                    .build_from_counts(std::move(counts), initial_counts);
  if (adds_observation) {
    // The search found the register state to be the better predictor, so states are pooled by it.
    IndexMap group_indices;
    for (size_t state = 0; state < automaton.pooling_groups.size(); ++state) {
      automaton.pooling_groups[state] = group_indices.get_or_insert(automaton.register_states[state]);
    }
  }
  return automaton;
}

RegisterAutomaton build_memoryless_automaton(const EncodedBatch& batch, TransitionCounts counts,
                                             View<int64_t> initial_counts) {
  const RewardTree empty_reward_tree({});
  std::ranges::fill(counts.states, 0);
  return AutomatonBuilder(RegisterRules{}, true, batch, empty_reward_tree)
      .build_from_counts(std::move(counts), initial_counts);
}

}  // namespace markovrep
