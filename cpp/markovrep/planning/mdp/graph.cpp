#include "markovrep/planning/mdp/graph.hpp"

#include "markovrep/support/groups.hpp"

namespace markovrep {
namespace {

// Returns, for each state, the allowed rows that have it as a successor.
template <class Predicate>
Groups<int32_t> group_incoming_rows(const MdpView& mdp, const Predicate& is_allowed) {
  return Groups<int32_t>(mdp.n_states, [&](const auto& add_item) {
    for (int32_t row = 0; row < length(mdp.rewards); ++row) {
      if (is_allowed(row)) mdp.for_each_entry(row, [&](int32_t successor, double) { add_item(successor, row); });
    }
  });
}

// A shrinking set of rows. When a state loses its last row, its incoming rows are removed too.
class RowPruner {
 public:
  RowPruner(const MdpView& mdp, View<uint8_t> allowed_rows)
      : remaining_rows(allowed_rows.begin(), allowed_rows.end()),
        incoming_rows(group_incoming_rows(mdp, [&](int32_t row) { return allowed_rows[row]; })),
        n_actions_(mdp.n_actions),
        row_counts_(mdp.n_states, 0) {
    for (int32_t row = 0; row < length(remaining_rows); ++row) row_counts_[row / n_actions_] += remaining_rows[row];
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      if (row_counts_[state] == 0) pending_states_.push_back(state);
    }
    propagate_removals();
  }

  void remove_row(int64_t row) {
    if (!std::exchange(remaining_rows[row], 0)) return;
    has_changed_ = true;
    const auto state = static_cast<int32_t>(row / n_actions_);
    if (--row_counts_[state] == 0) pending_states_.push_back(state);
  }

  // Returns whether any row was removed since the last call.
  bool propagate_removals() {
    while (!pending_states_.empty()) {
      const int32_t state = pending_states_.back();
      pending_states_.pop_back();
      for (const int32_t row : incoming_rows[state]) remove_row(row);
    }
    return std::exchange(has_changed_, false);
  }

  Mask remaining_rows;
  const Groups<int32_t> incoming_rows;

 private:
  int32_t n_actions_;
  Buffer<int32_t> row_counts_;
  Buffer<int32_t> pending_states_;  // states without rows whose incoming rows have not been removed yet
  bool has_changed_ = false;
};

// Breadth-first search backward from `exit_rows`.
Buffer<int32_t> search_attractor(const MdpView& mdp, const Groups<int32_t>& incoming_rows, View<uint8_t> allowed_rows,
                                 View<uint8_t> exit_rows) {
  Buffer<int32_t> actions(mdp.n_states, kNoAction);
  Buffer<int32_t> queue;
  for (int32_t row = 0; row < length(exit_rows); ++row) {
    const int32_t state = row / mdp.n_actions;
    if (!exit_rows[row] || !allowed_rows[row] || actions[state] != kNoAction) continue;
    actions[state] = row % mdp.n_actions;
    queue.push_back(state);
  }
  // Any action with a positive probability of progress reaches an exit almost surely. Maximizing that probability keeps
  // the expected hitting time small.
  const auto select_progress_action = [&](int32_t state) {
    int32_t best_action = kNoAction;
    double max_progress = 0;
    for (int32_t action = 0; action < mdp.n_actions; ++action) {
      const int64_t row = mdp.get_first_row(state) + action;
      if (!allowed_rows[row]) continue;
      double progress = 0;
      mdp.for_each_entry(row, [&](int32_t successor, double probability) {
        progress += actions[successor] != kNoAction ? probability : 0;
      });
      if (progress > max_progress) {
        max_progress = progress;
        best_action = action;
      }
    }
    return best_action;
  };
  Mask is_visited(mdp.n_states, 0);
  for (const int32_t state : queue) is_visited[state] = 1;
  Buffer<int32_t> level_actions;
  for (size_t head = 0; head < queue.size();) {
    const size_t level_end = queue.size();
    for (; head < level_end; ++head) {
      for (const int32_t row : incoming_rows[queue[head]]) {
        if (!allowed_rows[row]) continue;
        const int32_t predecessor = row / mdp.n_actions;
        if (!std::exchange(is_visited[predecessor], 1)) queue.push_back(predecessor);
      }
    }
    // Two passes, so that a transition within the new level does not count as progress.
    level_actions.clear();
    for (size_t i = level_end; i < queue.size(); ++i) level_actions.push_back(select_progress_action(queue[i]));
    for (size_t i = level_end; i < queue.size(); ++i) actions[queue[i]] = level_actions[i - level_end];
  }
  return actions;
}

// Tarjan's algorithm on the reversed graph of the remaining rows. Returns one member of each state's component.
Buffer<int32_t> find_strong_components(const MdpView& mdp, const RowPruner& pruner) {
  struct Frame {
    int32_t state;
    int32_t preorder_index;
    size_t next_edge;
  };
  constexpr int32_t kUnvisited = -1;
  constexpr int32_t kAssigned = std::numeric_limits<int32_t>::max();
  Buffer<int32_t> representatives(mdp.n_states);
  Buffer<int32_t> low_links(mdp.n_states, kUnvisited);
  Buffer<int32_t> component_stack;
  std::vector<Frame> call_stack;
  int32_t n_visited = 0;
  const auto push_state = [&](int32_t state) {
    low_links[state] = n_visited++;
    call_stack.push_back({state, low_links[state], 0});
    component_stack.push_back(state);
  };
  for (int32_t root = 0; root < mdp.n_states; ++root) {
    if (low_links[root] == kUnvisited) push_state(root);
    while (!call_stack.empty()) {
      Frame& frame = call_stack.back();
      const int32_t state = frame.state;
      if (const View<int32_t> rows = pruner.incoming_rows[state]; frame.next_edge < rows.size()) {
        const int32_t row = rows[frame.next_edge];
        const int32_t predecessor = row / mdp.n_actions;
        if (pruner.remaining_rows[row]) {
          if (low_links[predecessor] == kUnvisited) {
            push_state(predecessor);
            continue;
          }
          low_links[state] = std::min(low_links[state], low_links[predecessor]);
        }
        ++frame.next_edge;
        continue;
      }
      // If `state` is the root of a component, pop the component. Popping `state` itself ends the loop.
      while (low_links[state] == frame.preorder_index) {
        const int32_t member = component_stack.back();
        component_stack.pop_back();
        representatives[member] = state;
        low_links[member] = kAssigned;
      }
      call_stack.pop_back();
    }
  }
  return representatives;
}

}  // namespace

Buffer<int32_t> compute_attractor_policy(const MdpView& mdp, View<uint8_t> allowed_rows, View<uint8_t> exit_rows) {
  const Groups<int32_t> incoming_rows = group_incoming_rows(mdp, [&](int32_t row) { return allowed_rows[row]; });
  return search_attractor(mdp, incoming_rows, allowed_rows, exit_rows);
}

Mask find_almost_sure_rows(const MdpView& mdp, View<uint8_t> allowed_rows, View<uint8_t> exit_rows, Monitor& monitor) {
  RowPruner pruner(mdp, allowed_rows);
  do {
    monitor.check_interrupt();
    const Buffer<int32_t> actions = search_attractor(mdp, pruner.incoming_rows, pruner.remaining_rows, exit_rows);
    for (int32_t row = 0; row < length(allowed_rows); ++row) {
      if (actions[row / mdp.n_actions] == kNoAction) pruner.remove_row(row);
    }
  } while (pruner.propagate_removals());
  return std::move(pruner.remaining_rows);
}

Mask find_safe_rows(const MdpView& mdp, View<uint8_t> allowed_rows) {
  return RowPruner(mdp, allowed_rows).remaining_rows;
}

EndComponents find_maximal_end_components(const MdpView& mdp, View<uint8_t> allowed_rows, Monitor& monitor) {
  Mask nonterminating_rows(allowed_rows.size());
  for (int64_t row = 0; row < length(allowed_rows); ++row) {
    nonterminating_rows[row] = allowed_rows[row] && mdp.compute_termination_probability(row) == 0;
  }
  RowPruner pruner(mdp, nonterminating_rows);
  while (true) {
    monitor.check_interrupt();
    Buffer<int32_t> representatives = find_strong_components(mdp, pruner);
    for (int32_t state = 0; state < mdp.n_states; ++state) {
      for (const int32_t row : pruner.incoming_rows[state]) {
        if (representatives[row / mdp.n_actions] != representatives[state]) pruner.remove_row(row);
      }
    }
    if (!pruner.propagate_removals()) return {std::move(pruner.remaining_rows), std::move(representatives)};
  }
}

Buffer<double> compute_max_reachable_scores(const MdpView& mdp, View<double> scores) {
  const Groups<int32_t> incoming_rows = group_incoming_rows(mdp, [](int32_t) { return true; });
  Buffer<double> max_scores(scores.begin(), scores.end());
  Buffer<int32_t> sources;
  const double min_score = std::ranges::min(scores);
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    if (scores[state] > min_score) sources.push_back(state);
  }
  std::ranges::sort(sources, [&](int32_t left, int32_t right) { return scores[left] > scores[right]; });
  Buffer<int32_t> stack;
  for (const int32_t source : sources) {
    if (max_scores[source] == scores[source]) stack.push_back(source);
    while (!stack.empty()) {
      const int32_t state = stack.back();
      stack.pop_back();
      for (const int32_t row : incoming_rows[state]) {
        const int32_t predecessor = row / mdp.n_actions;
        if (max_scores[predecessor] >= scores[source]) continue;
        max_scores[predecessor] = scores[source];
        stack.push_back(predecessor);
      }
    }
  }
  return max_scores;
}

}  // namespace markovrep
