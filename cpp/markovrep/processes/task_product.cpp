#include "markovrep/processes/task_product.hpp"

#include "markovrep/automata/pair_index.hpp"

namespace markovrep {

TaskProduct build_task_product(const MdpView& mdp, const TaskView& task, View<int32_t> initial_mdp_states,
                               View<int32_t> initial_task_states, int64_t max_states, Monitor& monitor) {
  PairIndex pairs(mdp.n_states, task.machine.n_states, max_states);
  for (size_t i = 0; i < initial_mdp_states.size(); ++i) {
    pairs.get_or_insert(initial_mdp_states[i], initial_task_states[i]);
  }
  TaskProduct product;
  product.row_offsets.push_back(0);
  for (int32_t pair = 0; pair < pairs.size(); ++pair) {
    if (pair % 4096 == 0) monitor.check_interrupt();
    const int32_t mdp_state = pairs.first_states[pair];
    const int32_t task_state = pairs.second_states[pair];
    for (int64_t row = mdp.get_first_row(mdp_state); row < mdp.get_first_row(mdp_state + 1); ++row) {
      double reward = mdp.is_available(row) ? 0 : -kInfinity;
      if (!task.is_terminal[task_state]) {
        mdp.for_each_entry(row, [&](int32_t successor, double probability) {
          const int64_t edge = task.machine.get_first_edge(task_state) + task.state_labels[successor];
          if (task.machine.targets[edge] == kNoTransition) return;
          reward += probability * task.edge_rewards[edge];
          product.successors.push_back(pairs.get_or_insert(successor, task.machine.targets[edge]));
          product.probabilities.push_back(probability);
        });
      }
      product.rewards.push_back(reward);
      product.row_offsets.push_back(length(product.successors));
    }
  }
  product.mdp_states = std::move(pairs.first_states);
  product.task_states = std::move(pairs.second_states);
  return product;
}

}  // namespace markovrep
