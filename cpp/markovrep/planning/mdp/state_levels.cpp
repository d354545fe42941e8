#include "markovrep/planning/mdp/state_levels.hpp"

#include "markovrep/support/groups.hpp"

namespace markovrep {
namespace {

// Returns the smallest greedy reward of a goal state. If few states exceed the median, all of those are goal states.
// Otherwise only the states with the maximum reward are.
double compute_goal_threshold(View<double> greedy_rewards) {
  std::vector<double> sample;
  const size_t stride = 1 + greedy_rewards.size() / 256;
  for (size_t i = 0; i < greedy_rewards.size(); i += stride) sample.push_back(greedy_rewards[i]);
  const auto middle = sample.begin() + length(sample) / 2;
  std::nth_element(sample.begin(), middle, sample.end());
  const double median = *middle;
  double max_reward = median;
  double min_above_median = kInfinity;
  int64_t n_above_median = 0;
  for (const double reward : greedy_rewards) {
    if (reward <= median) continue;
    max_reward = std::max(max_reward, reward);
    min_above_median = std::min(min_above_median, reward);
    ++n_above_median;
  }
  return n_above_median <= length(greedy_rewards) / 16 ? std::min(max_reward, min_above_median) : max_reward;
}

}  // namespace

StateLevels::StateLevels(const MdpView& mdp, Monitor& monitor)
    : order(mdp.n_states), parents(mdp.n_states), has_self_loop(mdp.n_states) {
  // The actions of a state mostly have the same successors, so duplicates are removed before the graph is transposed.
  Buffer<int32_t> unique_successors(mdp.successors.size() + 1);
  Buffer<int32_t> last_predecessors(mdp.n_states, -1);
  Buffer<int64_t> end_offsets(mdp.n_states);
  Buffer<double> greedy_rewards(mdp.n_states);
  int64_t n_edges = 0;
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    for (const int32_t successor : mdp.get_successors(state)) {
      unique_successors[n_edges] = successor;
      n_edges += last_predecessors[successor] != state;
      last_predecessors[successor] = state;
    }
    end_offsets[state] = n_edges;
    has_self_loop[state] = last_predecessors[state] == state;
    greedy_rewards[state] = std::ranges::max(mdp.rewards.subspan(mdp.get_first_row(state), mdp.n_actions));
  }
  monitor.check_interrupt();
  const Groups<int32_t> predecessors(mdp.n_states, [&](const auto& add_item) {
    int64_t edge = 0;
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      for (; edge < end_offsets[state]; ++edge) add_item(unique_successors[edge], state);
    }
  });
  monitor.check_interrupt();

  Buffer<uint8_t> is_visited(mdp.n_states, 0);
  int32_t n_visited = 0;
  const auto visit_state = [&](int32_t state, int32_t parent) {
    if (is_visited[state]) return;
    is_visited[state] = 1;
    order[n_visited] = state;
    parents[n_visited] = parent;
    ++n_visited;
  };
  const double goal_threshold = compute_goal_threshold(greedy_rewards);
  min_greedy_reward = std::ranges::min(greedy_rewards);
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    if (greedy_rewards[state] >= goal_threshold) visit_state(state, state);
  }
  for (int32_t head = 0; head < n_visited;) {
    offsets.push_back(head);
    for (const int32_t level_end = n_visited; head < level_end; ++head) {
      for (const int32_t predecessor : predecessors[order[head]]) visit_state(predecessor, order[head]);
    }
  }
  offsets.push_back(n_visited);

  const int32_t n_connected = n_visited;
  if (n_connected == mdp.n_states) return;
  for (int32_t state = 0; state < mdp.n_states; ++state) visit_state(state, state);
  std::rotate(order.begin(), order.begin() + n_connected, order.end());
  std::rotate(parents.begin(), parents.begin() + n_connected, parents.end());
  for (int32_t& offset : offsets) offset += mdp.n_states - n_connected;
  offsets.insert(offsets.begin(), 0);
}

}  // namespace markovrep
