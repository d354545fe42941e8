#pragma once

#include "markovrep/processes/alias_sampler.hpp"
#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The target of an outcome that terminates the episode.
inline constexpr int32_t kTerminalState = -1;

// An RDP in CSR form. Row q * n_actions + a holds the outcomes of (q, a), and the last row the initial distribution.
struct RdpView {
  int32_t n_states;
  int32_t n_actions;
  View<int64_t> row_offsets;
  View<double> probabilities;
  View<int32_t> targets;
  View<uint32_t> emissions;  // the recorded value: a row of the step table, or the observation of an initial outcome
};

// Samples episodes. Episode e depends only on `seed` and e, so the result is independent of the thread count.
class Simulator {
 public:
  Simulator(const RdpView& rdp, const PolicyView& policy, int64_t horizon, uint64_t seed, Monitor& monitor);

  // Fills the n_episodes + 1 `offsets`. If episodes can terminate, this simulates them once to size the output.
  void compute_offsets(std::span<int64_t> offsets, int n_threads, Monitor& monitor) const;

  void record_episodes(View<int64_t> offsets, std::span<int32_t> first_observations, std::span<bool> terminated,
                       std::span<uint32_t> steps, int n_threads, Monitor& monitor) const;

 private:
  struct Outcome {
    uint32_t emission;
    int32_t target;
  };

  template <class Recorder>
  void simulate_episodes(int64_t n_episodes, int n_threads, Monitor& monitor, const Recorder& recorder) const;

  // The initial distribution, then the joint distribution of (action, outcome) for each time step and state.
  AliasSampler<Outcome> sampler_;
  int64_t n_states_;
  int64_t n_time_steps_;
  int64_t horizon_;
  uint64_t seed_;
  bool can_terminate_ = false;
};

}  // namespace markovrep
