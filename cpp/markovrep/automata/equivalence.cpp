#include "markovrep/automata/equivalence.hpp"

#include <numeric>

#include "markovrep/support/prefetch.hpp"

namespace markovrep {
namespace {

constexpr int32_t kPrefetchDistance = 8;

// Union-find with union by rank and path halving.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size), ranks_(size, 0) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void prefetch_element(uint32_t element) const {
    prefetch(&parents_[element]);
    prefetch(&ranks_[element]);
  }

  // Returns false if the elements were already in the same set.
  bool merge_sets(uint32_t first_element, uint32_t second_element) {
    uint32_t root = find_root(first_element);
    uint32_t child = find_root(second_element);
    if (root == child) return false;
    if (ranks_[root] < ranks_[child]) std::swap(root, child);
    parents_[child] = root;
    ranks_[root] += ranks_[root] == ranks_[child];
    return true;
  }

 private:
  uint32_t find_root(uint32_t element) {
    while (parents_[element] != element) {
      parents_[element] = parents_[parents_[element]];
      element = parents_[element];
    }
    return element;
  }

  Buffer<uint32_t> parents_;
  Buffer<uint8_t> ranks_;
};

struct SearchNode {
  int32_t first_state;
  int32_t second_state;
  int32_t edge_position;  // of the edge from `parent`
  uint32_t parent;
};

std::vector<int32_t> reconstruct_path(View<SearchNode> nodes, uint32_t last_node, int32_t last_edge_position) {
  std::vector<int32_t> path{last_edge_position};
  for (uint32_t node = last_node; node > 0; node = nodes[node].parent) path.push_back(nodes[node].edge_position);
  std::ranges::reverse(path);
  return path;
}

}  // namespace

// The Hopcroft-Karp algorithm, breadth first. A pair whose states are already in one set is skipped, because any word
// that distinguishes it also distinguishes an earlier pair, and no later.
std::optional<std::vector<int32_t>> find_shortest_counterexample(const MachineView& first, const MachineView& second,
                                                                 Monitor& monitor) {
  if (first.get_state_output(first.initial_state) != second.get_state_output(second.initial_state)) {
    return std::vector<int32_t>{};
  }
  DisjointSets sets(static_cast<size_t>(first.n_states) + second.n_states);
  const auto merge_states = [&](uint32_t first_state, uint32_t second_state) {
    return sets.merge_sets(first_state, first.n_states + second_state);
  };
  const auto prefetch_states = [&](const MachineView& machine, int32_t far_state, int32_t near_state, uint32_t offset) {
    prefetch(machine.get_targets(far_state).data());
    prefetch(machine.get_edge_outputs(far_state).data());
    for (const int32_t target : machine.get_targets(near_state)) sets.prefetch_element(offset + std::max(target, 0));
  };
  Buffer<SearchNode> queue{{first.initial_state, second.initial_state, 0, 0}};
  merge_states(first.initial_state, second.initial_state);
  for (uint32_t head = 0; head < queue.size(); ++head) {
    if (head % 16384 == 0) monitor.check_interrupt();
    if (head + 2 * kPrefetchDistance < queue.size()) {
      const SearchNode& far_node = queue[head + 2 * kPrefetchDistance];
      const SearchNode& near_node = queue[head + kPrefetchDistance];
      prefetch_states(first, far_node.first_state, near_node.first_state, 0);
      prefetch_states(second, far_node.second_state, near_node.second_state, first.n_states);
    }
    const SearchNode node = queue[head];
    const View<int32_t> first_targets = first.get_targets(node.first_state);
    const View<int32_t> second_targets = second.get_targets(node.second_state);
    const View<int32_t> first_outputs = first.get_edge_outputs(node.first_state);
    const View<int32_t> second_outputs = second.get_edge_outputs(node.second_state);
    const auto is_distinguishing_edge = [&](int32_t position) {
      if (position >= length(first_targets) || position >= length(second_targets)) return true;
      if (!first_outputs.empty() && first_outputs[position] != second_outputs[position]) return true;
      const int32_t first_target = first_targets[position];
      const int32_t second_target = second_targets[position];
      if (first_target == kNoTransition || second_target == kNoTransition) return first_target != second_target;
      return first.get_state_output(first_target) != second.get_state_output(second_target);
    };
    for (int32_t position = 0; position < std::max(length(first_targets), length(second_targets)); ++position) {
      if (is_distinguishing_edge(position)) return reconstruct_path(queue, head, position);
      if (first_targets[position] != kNoTransition && merge_states(first_targets[position], second_targets[position])) {
        queue.push_back({first_targets[position], second_targets[position], position, head});
      }
    }
  }
  return std::nullopt;
}

}  // namespace markovrep
