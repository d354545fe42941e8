#pragma once

#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// A POMDP in CSR form. Row s * n_actions + a holds the outcomes of (s, a), and the last row the initial distribution.
struct PomdpView {
  int32_t n_states;
  int32_t n_actions;
  int32_t n_observations;
  View<int64_t> row_offsets;
  View<double> probabilities;
  View<int32_t> targets;
  View<int32_t> observations;
  View<double> rewards;

  int64_t get_row(int64_t state, int64_t action) const { return state * n_actions + action; }
  // Returns the virtual state whose row for action 0 is the initial distribution.
  int32_t get_start_state() const { return n_states; }
};

struct SparseEntry {
  int32_t index;
  double weight;
};

// A sparse distribution over states: the entries with positive probability, sorted by state.
using Belief = View<SparseEntry>;

// Writes the vector-matrix product of `belief` and `matrix` to `result`. The row of state s begins at
// matrix[s * stride] and has result.size() elements.
void multiply_belief(Belief belief, const double* matrix, int64_t stride, std::span<double> result);

// Sums weights at a few of `dimension` indices.
class SparseAccumulator {
 public:
  explicit SparseAccumulator(int64_t dimension) : weights_(dimension, 0), nonzero_indices_(dimension + 1) {}

  void add_weight(int32_t index, double weight) {
    nonzero_indices_[n_nonzeros_] = index;
    n_nonzeros_ += weights_[index] == 0 && weight > 0;
    weights_[index] += weight;
  }

  // Returns the sums sorted by index, and resets the accumulator. The result is valid until the next call.
  std::span<SparseEntry> extract_entries();

 private:
  Buffer<double> weights_;
  Buffer<int32_t> nonzero_indices_;
  std::vector<SparseEntry> entries_;
  int64_t n_nonzeros_ = 0;
};

// Computes the belief update for all observations at once.
class BayesFilter {
 public:
  struct Posterior {
    int32_t observation;
    double probability;
    Belief belief;
  };

  explicit BayesFilter(const PomdpView& pomdp)
      : pomdp_(pomdp), joint_distribution_(int64_t{pomdp.n_observations} * pomdp.n_states) {}

  // Returns one posterior per possible observation, sorted by observation. The result is valid until the next call.
  View<Posterior> compute_posteriors(Belief belief, int32_t action);

 private:
  const PomdpView pomdp_;
  SparseAccumulator joint_distribution_;  // indexed by observation * n_states + state
  std::vector<Posterior> posteriors_;
};

// Assigns dense indices to beliefs in order of first insertion. Two beliefs are equal if every entry agrees to 12
// significant digits. An absolute tolerance would be unsafe, because a rare observation can amplify the smallest entry.
class BeliefIndex {
 public:
  int32_t get_or_insert(Belief belief);
  int32_t size() const { return static_cast<int32_t>(hashes_.size()); }
  // The result is valid until the next insertion.
  Belief operator[](int64_t index) const {
    return {entries.data() + offsets[index], entries.data() + offsets[index + 1]};
  }

  Buffer<int64_t> offsets{0};
  Buffer<SparseEntry> entries;

 private:
  size_t get_home_slot(uint64_t hash) const;
  size_t get_next_slot(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
  void grow_table();

  Buffer<uint64_t> hashes_;
  Buffer<int32_t> slots_ = Buffer<int32_t>(64, -1);
};

// For each row k of the dense matrix `beliefs`, returns the joint probability of each next state and observations[k]
// under actions[k]. A negative observation is marginalized out.
Buffer<double> propagate_beliefs(const PomdpView& pomdp, View<double> beliefs, View<int32_t> actions,
                                 View<int32_t> observations, int n_threads, Monitor& monitor);

}  // namespace markovrep
