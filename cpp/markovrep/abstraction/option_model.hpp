#pragma once

#include "markovrep/abstraction/region.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Computes the multi-time models of the options of a region. Each exit state is one right-hand side of the same linear
// system, so Gaussian elimination is used whenever a breadth-first ordering gives the matrix a narrow band.
class OptionModelSolver {
 public:
  OptionModelSolver(const Region& region, double discount);

  // `action_probabilities` has shape (states, actions). Returns one row per state: the expected discounted reward until
  // the option exits, followed by the discounted probability of each exit state.
  Buffer<double> compute_model(View<double> action_probabilities, Monitor& monitor) const;

 private:
  // Both overwrite `right_hand_sides` with the solution.
  void solve_banded_system(const PolicyView& policy, Buffer<double>& right_hand_sides, Monitor& monitor) const;
  void solve_sparse_system(const PolicyView& policy, Buffer<double>& right_hand_sides, Monitor& monitor) const;

  const Region& region_;
  const MdpView local_mdp_;
  const double discount_;
  const int64_t n_model_columns_;
  std::vector<int32_t> state_by_row_;
  std::vector<int32_t> row_by_state_;
  // Row i stores the columns in [begin_columns_[i], end_columns_[i]), starting at index band_offsets_[i].
  std::vector<int32_t> begin_columns_;
  std::vector<int32_t> end_columns_;
  std::vector<int64_t> band_offsets_;
  bool is_band_narrow_;
};

}  // namespace markovrep
