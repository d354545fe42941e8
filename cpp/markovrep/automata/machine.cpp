#include "markovrep/automata/machine.hpp"

#include "markovrep/support/groups.hpp"
#include "markovrep/support/parallel.hpp"
#include "markovrep/support/prefetch.hpp"

namespace markovrep {
namespace {

constexpr int32_t kPrefetchDistance = 8;
constexpr int64_t kInputsPerTask = 200'000;
// Each transition depends on the previous one, so this many words are interleaved to hide the latency.
constexpr int64_t kBatchSize = 8;

}  // namespace

Submachine extract_reachable_part(const MachineView& machine, View<int32_t> class_by_state) {
  constexpr int32_t kUnvisited = -1;
  Submachine result{Buffer<int32_t>(machine.n_states + 1), Buffer<int32_t>(machine.targets.size())};
  Buffer<int32_t>& queue = result.original_states;
  Buffer<int32_t> new_indices(machine.n_states, kUnvisited);
  int32_t n_visited = 0;
  // Returns the new index of `state`. It is branch-free, because `is_new` is unpredictable.
  const auto visit_state = [&](int32_t state) {
    int32_t& entry = new_indices[class_by_state.empty() ? state : class_by_state[state]];
    const bool is_new = entry == kUnvisited;
    const int32_t new_index = entry + ((n_visited - kUnvisited) & -static_cast<int32_t>(is_new));
    entry = new_index;
    queue[n_visited] = state;
    n_visited += is_new;
    return new_index;
  };
  visit_state(machine.initial_state);
  size_t n_edges = 0;
  for (int32_t head = 0; head < n_visited; ++head) {
    if (head + 2 * kPrefetchDistance < n_visited) {
      prefetch(machine.get_targets(queue[head + 2 * kPrefetchDistance]).data());
      for (const int32_t target : machine.get_targets(queue[head + kPrefetchDistance])) {
        prefetch((class_by_state.empty() ? new_indices.data() : class_by_state.data()) + std::max(target, 0));
      }
    }
    for (const int32_t target : machine.get_targets(queue[head])) {
      result.targets[n_edges++] = target == kNoTransition ? kNoTransition : visit_state(target);
    }
  }
  result.original_states.resize(n_visited);
  result.targets.resize(n_edges);
  if (n_visited < machine.n_states / 2) {
    result.original_states.shrink_to_fit();
    result.targets.shrink_to_fit();
  }
  return result;
}

Buffer<uint8_t> find_live_states(const MachineView& machine) {
  const Groups<int32_t> predecessors(machine.n_states, [&](const auto& add_item) {
    for (int32_t state = 0; state < machine.n_states; ++state) {
      for (const int32_t target : machine.get_targets(state)) {
        if (target != kNoTransition) add_item(target, state);
      }
    }
  });
  Buffer<uint8_t> is_live(machine.n_states);
  Buffer<int32_t> queue;
  for (int32_t state = 0; state < machine.n_states; ++state) {
    is_live[state] = machine.get_state_output(state) != 0;
    if (is_live[state]) queue.push_back(state);
  }
  for (size_t head = 0; head < queue.size() && length(queue) < machine.n_states; ++head) {
    for (const int32_t predecessor : predecessors[queue[head]]) {
      if (!std::exchange(is_live[predecessor], 1)) queue.push_back(predecessor);
    }
  }
  return is_live;
}

Buffer<int32_t> run_words(const MachineView& machine, View<int64_t> offsets, View<int32_t> inputs, int n_threads,
                          Monitor& monitor) {
  const int64_t n_words = length(offsets) - 1;
  const int64_t n_tasks = 1 + length(inputs) / kInputsPerTask;
  Buffer<int32_t> outputs(inputs.size());
  parallel_for(n_tasks, n_threads, monitor, [&](int64_t task) {
    const int64_t end_word = n_words * (task + 1) / n_tasks;
    for (int64_t first_word = n_words * task / n_tasks; first_word < end_word; first_word += kBatchSize) {
      const int64_t batch_size = std::min(kBatchSize, end_word - first_word);
      int32_t states[kBatchSize];
      int64_t max_length = 0;
      for (int64_t i = 0; i < batch_size; ++i) {
        states[i] = machine.initial_state;
        max_length = std::max(max_length, offsets[first_word + i + 1] - offsets[first_word + i]);
      }
      for (int64_t step = 0; step < max_length; ++step) {
        for (int64_t i = 0; i < batch_size; ++i) {
          const int64_t position = offsets[first_word + i] + step;
          if (position >= offsets[first_word + i + 1]) continue;
          outputs[position] = kNoTransition;
          if (states[i] == kNoTransition) continue;
          const int64_t edge = int64_t{states[i]} * machine.n_inputs + inputs[position];
          states[i] = machine.targets[edge];
          if (states[i] == kNoTransition) continue;
          outputs[position] =
              machine.state_outputs.empty() ? machine.edge_outputs[edge] : machine.state_outputs[states[i]];
        }
      }
    }
  });
  return outputs;
}

}  // namespace markovrep
