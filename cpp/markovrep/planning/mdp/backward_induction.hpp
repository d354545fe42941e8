#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// An optimal time-dependent policy, run-length encoded. Run i takes run_actions[i] in run_states[i] at time
// run_last_steps[i] and earlier, back to the next run of that state. The runs of a state are in decreasing time order.
struct FiniteHorizonSolution {
  std::vector<double> values;
  std::vector<int32_t> first_actions;  // the action of each state at the earliest time at which it occurs
  std::vector<int32_t> run_states;
  std::vector<int32_t> run_actions;
  std::vector<int64_t> run_last_steps;
  double error_bound = 0;
  int64_t n_sweeps = 0;
};

// The Bernstein penalty of VI-LCB for rewards in [0, 1]: min(H, sqrt(scale * variance / n) + scale * H / n), where H is
// the horizon and n is the count of the row.
struct PessimismPenalty {
  View<double> counts;  // empty disables the penalty
  double scale = 0;
};

// The states in [layer_offsets[t], layer_offsets[t + 1]) occur only at time t, and get their value at that time.
// The unlayered states after layer_offsets.back() may occur at any time, and get their value at time 0.
FiniteHorizonSolution run_backward_induction(const MdpView& mdp, int64_t horizon, double discount,
                                             View<int64_t> layer_offsets, const PessimismPenalty& penalty,
                                             int n_threads, Monitor& monitor);

}  // namespace markovrep
