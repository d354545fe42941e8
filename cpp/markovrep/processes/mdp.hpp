#pragma once

#include <algorithm>
#include <limits>

#include "markovrep/support/types.hpp"

namespace markovrep {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kMachineEpsilon = std::numeric_limits<double>::epsilon();

// Returns whether `row_sum`, a sum of `row_nnz` probabilities, is below 1 by more than its rounding error.
inline bool is_substochastic(double row_sum, int64_t row_nnz) {
  return row_sum < 1 - static_cast<double>(row_nnz + 1) * kMachineEpsilon;
}

// An MDP in CSR form. Row s * n_actions + a holds the successors of (s, a), and 1 minus its sum is the termination
// probability. A reward of -infinity marks an unavailable action.
struct MdpView {
  int32_t n_states;
  int32_t n_actions;
  View<int64_t> row_offsets;
  View<int32_t> successors;
  View<double> probabilities;
  View<double> rewards;
  int64_t max_row_nnz = 0;
  bool can_terminate = false;  // whether any available row is substochastic

  int64_t get_first_row(int64_t state) const { return state * n_actions; }
  int64_t get_row_nnz(int64_t row) const { return row_offsets[row + 1] - row_offsets[row]; }
  bool is_available(int64_t row) const { return rewards[row] > -kInfinity; }

  // Returns the successors of `state` under all actions, including duplicates.
  View<int32_t> get_successors(int64_t state) const {
    const int64_t begin = row_offsets[get_first_row(state)];
    return successors.subspan(begin, row_offsets[get_first_row(state + 1)] - begin);
  }

  // Calls visit_entry(successor, probability) for each entry of `row`.
  template <class Visitor>
  void for_each_entry(int64_t row, const Visitor& visit_entry) const {
    const int64_t end = row_offsets[row + 1];
    for (int64_t i = row_offsets[row]; i < end; ++i) visit_entry(successors[i], probabilities[i]);
  }

  double compute_termination_probability(int64_t row) const {
    double row_sum = 0;
    for_each_entry(row, [&](int32_t, double probability) { row_sum += probability; });
    return is_substochastic(row_sum, get_row_nnz(row)) ? 1 - row_sum : 0;
  }
};

// Divides a range of states into chunks that fit in the cache. The division is independent of the thread count.
class StateChunks {
 public:
  StateChunks(const MdpView& mdp, int64_t begin_state, int64_t end_state)
      : begin_state_(begin_state),
        end_state_(end_state),
        chunk_size_(1 + kEntriesPerChunk * mdp.n_states / (1 + length(mdp.successors) + length(mdp.rewards))) {}
  explicit StateChunks(const MdpView& mdp) : StateChunks(mdp, 0, mdp.n_states) {}

  int64_t size() const { return (end_state_ - begin_state_ + chunk_size_ - 1) / chunk_size_; }
  int64_t get_begin_state(int64_t chunk) const { return begin_state_ + chunk * chunk_size_; }
  int64_t get_end_state(int64_t chunk) const { return std::min(end_state_, get_begin_state(chunk + 1)); }
  int limit_thread_count(int n_threads) const {
    return static_cast<int>(std::clamp<int64_t>(size() / kMinChunksPerThread, 1, n_threads));
  }

 private:
  static constexpr int64_t kEntriesPerChunk = 24000;
  static constexpr int64_t kMinChunksPerThread = 6;  // starting a thread costs about as much as a few chunks

  int64_t begin_state_;
  int64_t end_state_;
  int64_t chunk_size_;
};

// Action probabilities with shape (n_time_steps, n_states, n_actions). The last time step also applies to later ones.
struct PolicyView {
  View<double> probabilities;
  int64_t n_time_steps;
  int64_t n_states;
  int64_t n_actions;

  View<double> get_distribution(int64_t time, int64_t state) const {
    return probabilities.subspan((std::min(time, n_time_steps - 1) * n_states + state) * n_actions, n_actions);
  }

  // Calls visit_action(row, probability) for each action with positive probability.
  template <class Visitor>
  void for_each_action(int64_t time, int64_t state, const Visitor& visit_action) const {
    const View<double> distribution = get_distribution(time, state);
    for (int64_t action = 0; action < n_actions; ++action) {
      if (distribution[action] > 0) visit_action(state * n_actions + action, distribution[action]);
    }
  }
};

}  // namespace markovrep
