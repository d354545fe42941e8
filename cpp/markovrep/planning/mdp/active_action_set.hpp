#pragma once

#include <atomic>

#include "markovrep/planning/mdp/solver_state.hpp"

namespace markovrep {

// A compact copy of the rows whose Q-values were within a margin of the greedy value in one sweep. A sweep over these
// rows is much cheaper than a full sweep.
class ActiveActionSet {
 public:
  struct StateAction {
    int32_t state;
    int32_t action;
  };

  explicit ActiveActionSet(const MdpView& mdp);

  // Empties the set. If `margin` is 0, the next sweep adds only the greedy policy.
  void reset(double margin);
  double get_margin() const { return margin_; }
  // Thread-safe for distinct values of `chunk`.
  void add_chunk(int64_t chunk, View<StateAction> pairs);
  // Returns whether the rows exceeded the capacity. A copy of most of the model would not justify its memory.
  bool has_overflowed() const { return n_entries_ > length(successors_) || n_rows_ > length(rows_); }

  SweepStatistics run_sweep(SolverState& solver) const;

 private:
  struct Row {
    int32_t state;
    int32_t nnz;
    double reward;
  };
  struct ChunkRange {
    int64_t first_row;
    int64_t n_rows;
    int64_t first_entry;
  };

  const MdpView mdp_;
  const StateChunks chunks_;
  double margin_ = 0;
  std::vector<ChunkRange> chunk_ranges_;
  Buffer<Row> rows_;
  Buffer<int32_t> successors_;
  Buffer<double> probabilities_;
  std::atomic<int64_t> n_rows_ = 0;
  std::atomic<int64_t> n_entries_ = 0;
};

}  // namespace markovrep
