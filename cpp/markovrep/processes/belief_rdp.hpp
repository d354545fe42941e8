#pragma once

#include "markovrep/processes/beliefs.hpp"

namespace markovrep {

// The RDP whose states are the reachable beliefs of a POMDP, in CSR form. An output symbol is a pair of an observation
// and a reward. The last row is the initial distribution.
struct BeliefRdp {
  Buffer<int64_t> row_offsets{0};
  Buffer<double> probabilities;
  Buffer<int32_t> targets;
  Buffer<int32_t> symbols;
  BeliefIndex beliefs;

  void resize(size_t n_entries) {
    probabilities.resize(n_entries);
    targets.resize(n_entries);
    symbols.resize(n_entries);
  }
};

// `symbols` holds the output symbol of each entry of `pomdp`, as an index into `observation_by_symbol`.
// A negative `horizon` is infinite. Otherwise the last step leads to one extra state, the empty belief, in which every
// action terminates with reward 0. An action is available in a belief if it is available in its whole support.
BeliefRdp build_belief_rdp(const PomdpView& pomdp, View<int32_t> symbols, View<int32_t> observation_by_symbol,
                           int64_t horizon, int64_t max_states, int64_t max_entries, Monitor& monitor);

}  // namespace markovrep
