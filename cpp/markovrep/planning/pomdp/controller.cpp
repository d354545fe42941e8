#include "markovrep/planning/pomdp/controller.hpp"

#include "markovrep/automata/minimization.hpp"
#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/policy_system.hpp"

namespace markovrep {

void Controller::merge_equivalent_nodes(int32_t n_observations, Monitor& monitor) {
  const MachineView machine{.n_states = size(),
                            .n_inputs = n_observations,
                            .initial_state = 0,
                            .targets = successors,
                            .state_outputs = actions};
  const EquivalenceClasses classes = find_equivalence_classes(machine, 1, monitor);
  const int64_t n_states = length(values) / size();
  Controller merged;
  for (const int64_t node : classes.representatives) {
    merged.actions.push_back(actions[node]);
    merged.values.insert(merged.values.end(), values.begin() + node * n_states, values.begin() + (node + 1) * n_states);
    for (const int32_t successor : machine.get_targets(node)) {
      merged.successors.push_back(successor == kNoTransition ? kNoTransition : classes.class_by_state[successor]);
    }
  }
  *this = std::move(merged);
}

void Controller::compute_values(const BeliefGraph& graph, double tolerance, Monitor& monitor) {
  const PomdpView& pomdp = graph.pomdp;
  // The Markov chain on pairs (node, state).
  Buffer<int64_t> row_offsets{0};
  Buffer<int32_t> targets;
  Buffer<double> probabilities;
  Buffer<double> rewards;
  for (int64_t node = 0; node < size(); ++node) {
    monitor.check_interrupt();
    for (int32_t state = 0; state < pomdp.n_states; ++state) {
      const int64_t row = pomdp.get_row(state, actions[node]);
      for (int64_t i = pomdp.row_offsets[row]; i < pomdp.row_offsets[row + 1]; ++i) {
        const int32_t next_node = successors[node * pomdp.n_observations + pomdp.observations[i]];
        targets.push_back(next_node * pomdp.n_states + pomdp.targets[i]);
        probabilities.push_back(pomdp.probabilities[i]);
      }
      row_offsets.push_back(length(targets));
      rewards.push_back(graph.expected_rewards[row]);
    }
  }
  const MdpView chain{.n_states = static_cast<int32_t>(rewards.size()),
                      .n_actions = 1,
                      .row_offsets = row_offsets,
                      .successors = targets,
                      .probabilities = probabilities,
                      .rewards = rewards};
  values.resize(rewards.size());
  const PolicySystem system(chain, Buffer<int32_t>(rewards.size(), 0), graph.discount);
  const double residual_bound = system.refine_solution(rewards, values, tolerance * (1 - graph.discount), monitor);
  error_bound = residual_bound / (1 - graph.discount);
  if (error_bound == kInfinity) throw LimitError("the controller's values cannot be computed in floating point");
}

}  // namespace markovrep
