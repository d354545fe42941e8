#include "markovrep/learning/replay.hpp"

#include <algorithm>

#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr size_t kMaxDenseCacheSize = 1 << 18;
constexpr int64_t kInterruptCheckInterval = 1 << 16;  // in steps

// Memoizes a StateFunction as a graph. A node is an index into VisitedStates, and an edge is a distinct
// (node, transition code). Both are indexed in order of first occurrence.
class MemoizedStateFunction {
 public:
  struct Edge {
    int32_t index;
    int32_t next_node;
  };

  MemoizedStateFunction(const StateFunction& get_next_state, const EncodedBatch& batch, int32_t max_time_index)
      : get_next_state_(get_next_state),
        batch_(batch),
        max_time_index_(max_time_index),
        n_codes_(batch.get_code_count()) {}

  int32_t get_initial_node(int64_t episode) {
    const int32_t observation = batch_.episodes.first_observations[episode];
    const int32_t index = first_observations_.get_or_insert(static_cast<uint64_t>(observation));
    if (index == length(initial_nodes_)) {
      const int32_t state = get_next_state_(kStartState, {.next_observation = observation});
      initial_nodes_.push_back(get_or_insert_node(0, state, observation));
    }
    return initial_nodes_[index];
  }

  Edge get_edge(int32_t node, uint32_t code) {
    const size_t slot = static_cast<size_t>(node) * n_codes_ + code;
    if (slot < dense_cache_.size() && dense_cache_[slot].index != IndexMap::kNotFound) return dense_cache_[slot];
    return get_or_insert_edge(node, code, slot);
  }

  const VisitedStates& get_nodes() const { return nodes_; }
  int32_t get_source_node(int32_t edge) const { return unpack_first_index(edge_indices_.get_keys()[edge]); }
  uint32_t get_transition_code(int32_t edge) const { return unpack_second_index(edge_indices_.get_keys()[edge]); }

 private:
  int32_t get_or_insert_node(int32_t time, int32_t state, int32_t observation) {
    const int32_t state_observation = state_observations_.get_or_insert(pack_pair(state, observation));
    const int32_t node = node_indices_.get_or_insert(pack_pair(time, state_observation));
    if (node == length(nodes_.times)) {
      nodes_.times.push_back(time);
      nodes_.states.push_back(state);
      nodes_.observations.push_back(observation);
    }
    return node;
  }

  Edge get_or_insert_edge(int32_t node, uint32_t code, size_t slot) {
    const int32_t index = edge_indices_.get_or_insert(pack_pair(node, code));
    if (index == length(next_nodes_)) {
      const Step step{.observation = nodes_.observations[node],
                      .action = batch_.get_action(code),
                      .reward_bin = batch_.get_reward_bin(code),
                      .next_observation = batch_.get_next_observation(code)};
      const int32_t next_state = get_next_state_(nodes_.states[node], step);
      const int32_t next_time = std::min(nodes_.times[node] + 1, max_time_index_);
      next_nodes_.push_back(get_or_insert_node(next_time, next_state, step.next_observation));
    }
    const Edge edge{index, next_nodes_[index]};
    if (slot < kMaxDenseCacheSize) {
      dense_cache_.resize(std::max(dense_cache_.size(), slot + 1), {IndexMap::kNotFound, 0});
      dense_cache_[slot] = edge;
    }
    return edge;
  }

  const StateFunction& get_next_state_;
  const EncodedBatch& batch_;
  int32_t max_time_index_;
  size_t n_codes_;
  std::vector<Edge> dense_cache_;  // by (node, code) for the first nodes, to avoid hashing
  IndexMap first_observations_;
  IndexMap state_observations_;
  IndexMap node_indices_;
  IndexMap edge_indices_;
  std::vector<int32_t> initial_nodes_;  // by index in first_observations_
  std::vector<int32_t> next_nodes_;     // by edge
  VisitedStates nodes_;
};

// Counts episodes [first_episode, end_episode) in a dense array, which is flushed at the end of each segment.
template <bool kHasTargetActions>
TransitionCounts count_episode_range(MemoizedStateFunction graph, const EncodedBatch& batch,
                                     const StepGrouping& grouping, int64_t first_episode, int64_t end_episode,
                                     Monitor& monitor) {
  struct Sum {
    int64_t count = 0;
    double reward = 0;
  };
  // Local copies, which the compiler can keep in CPU registers.
  const EpisodesView episodes = batch.episodes;
  const View<uint32_t> transition_index_by_row = batch.transition_index_by_row;
  const size_t n_levels = kHasTargetActions ? grouping.level_by_match_length.back() + 1 : 1;
  const int64_t max_match_length = length(grouping.level_by_match_length) - 1;
  std::vector<Sum> sums;  // by (edge, level)
  std::vector<size_t> nonzero_slots;
  TransitionCountAccumulator accumulator;
  size_t segment = 0;
  const auto flush_sums = [&] {
    const VisitedStates& nodes = graph.get_nodes();
    for (const size_t slot : nonzero_slots) {
      const auto edge = static_cast<int32_t>(slot / n_levels);
      const auto level = static_cast<int32_t>(slot % n_levels);
      const int32_t node = graph.get_source_node(edge);
      const Sum sum = std::exchange(sums[slot], {});
      accumulator.add_entry({.time = nodes.times[node],
                             .state = nodes.states[node],
                             .observation = nodes.observations[node],
                             .transition_code = graph.get_transition_code(edge),
                             .group = grouping.segment_groups[segment] + level,
                             .count = sum.count,
                             .reward_sum = sum.reward});
    }
    nonzero_slots.clear();
  };
  int64_t next_check_step = 0;
  for (int64_t episode = first_episode; episode < end_episode; ++episode) {
    int32_t node = graph.get_initial_node(episode);
    const int64_t end_step = episodes.offsets[episode + 1];
    const int64_t terminal_step = episodes.terminated[episode] ? end_step - 1 : -1;
    [[maybe_unused]] int64_t match_length = max_match_length;
    for (int64_t step = episodes.offsets[episode]; step < end_step; ++step) {
      if (step >= next_check_step) {
        monitor.check_interrupt();
        for (; grouping.segment_ends[segment] <= step; ++segment) flush_sums();
        next_check_step = std::min(step + kInterruptCheckInterval, grouping.segment_ends[segment]);
      }
      const uint32_t row = episodes.steps[step];
      const uint32_t code = 2 * transition_index_by_row[row] + (step == terminal_step);
      const MemoizedStateFunction::Edge edge = graph.get_edge(node, code);
      node = edge.next_node;
      size_t slot = edge.index;
      if constexpr (kHasTargetActions) {
        slot = slot * n_levels + grouping.level_by_match_length[match_length];
        const bool is_match = grouping.target_actions[step] == batch.get_action(code);
        match_length = std::min(match_length + 1, max_match_length) * is_match;
      }
      if (slot >= sums.size()) sums.resize(2 * slot + 1);
      if (sums[slot].count++ == 0) nonzero_slots.push_back(slot);
      sums[slot].reward += episodes.row_rewards[row];
    }
  }
  flush_sums();
  return accumulator.get_totals();
}

}  // namespace

StateFunction make_state_function(const Automaton& automaton) {
  return [&automaton](int32_t state, const Step& step) {
    return state == kStartState
               ? automaton.get_transition(kStartState, 0, 0, step.next_observation).target
               : automaton.get_transition(state, step.action, step.reward_bin, step.next_observation).target;
  };
}

TransitionCounts count_transitions(const StateFunction& get_next_state, const EncodedBatch& batch,
                                   int32_t max_time_index, const StepGrouping& grouping, int n_threads,
                                   Monitor& monitor) {
  // The chunks depend only on `batch`, so the rounding of reward sums is independent of `n_threads`.
  const int64_t n_chunks = std::clamp<int64_t>(length(batch.episodes.steps) >> 18, 1, 8);
  const auto count_range = grouping.target_actions.empty() ? count_episode_range<false> : count_episode_range<true>;
  std::vector<TransitionCounts> chunk_counts(n_chunks);
  parallel_for(n_chunks, n_threads, monitor, [&](int64_t chunk) {
    const int64_t first_episode = batch.size() * chunk / n_chunks;
    const int64_t end_episode = batch.size() * (chunk + 1) / n_chunks;
    chunk_counts[chunk] =
        count_range({get_next_state, batch, max_time_index}, batch, grouping, first_episode, end_episode, monitor);
  });
  if (n_chunks == 1) return std::move(chunk_counts[0]);
  TransitionCountAccumulator accumulator;
  for (TransitionCounts& counts : chunk_counts) {
    monitor.check_interrupt();
    accumulator.add_counts(std::exchange(counts, {}));
  }
  return accumulator.get_totals();
}

VisitedStates index_visited_states(const StateFunction& get_next_state, const EncodedBatch& batch,
                                   int32_t max_time_index, std::span<int32_t> step_indices,
                                   std::span<int32_t> final_indices, Monitor& monitor) {
  MemoizedStateFunction graph(get_next_state, batch, max_time_index);
  int64_t step = 0;
  for (int64_t episode = 0; episode < batch.size(); ++episode) {
    int32_t node = graph.get_initial_node(episode);
    const int64_t n_steps = batch.get_episode_length(episode);
    for (int64_t time = 0; time < n_steps; ++time, ++step) {
      if (step % kInterruptCheckInterval == 0) monitor.check_interrupt();
      step_indices[step] = node;
      node = graph.get_edge(node, batch.get_transition_code(episode, time)).next_node;
    }
    final_indices[episode] = node;
  }
  return graph.get_nodes();
}

}  // namespace markovrep
