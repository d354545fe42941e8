#pragma once

#include "markovrep/automata/machine.hpp"
#include "markovrep/processes/mdp.hpp"

namespace markovrep {

// A reward machine that reads the label of each state that an MDP enters.
struct TaskView {
  MachineView machine;
  View<double> edge_rewards;
  View<int32_t> state_labels;  // the input symbol of each MDP state
  View<uint8_t> is_terminal;   // indexed by machine state
};

// The reachable part of the product of an MDP and a task, as an MDP with the rewards of the task.
struct TaskProduct {
  Buffer<int32_t> mdp_states;
  Buffer<int32_t> task_states;
  Buffer<int32_t> successors;
  Buffer<int64_t> row_offsets;
  Buffer<double> probabilities;
  Buffer<double> rewards;
};

// The distinct pairs (initial_mdp_states[i], initial_task_states[i]) become the first states of the product.
TaskProduct build_task_product(const MdpView& mdp, const TaskView& task, View<int32_t> initial_mdp_states,
                               View<int32_t> initial_task_states, int64_t max_states, Monitor& monitor);

}  // namespace markovrep
