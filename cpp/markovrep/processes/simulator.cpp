#include "markovrep/processes/simulator.hpp"

#include <array>
#include <numeric>

#include "markovrep/support/parallel.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {
namespace {

// Each draw depends on the previous one, so this many episodes are interleaved to hide the latency.
constexpr int64_t kBatchSize = 8;

struct LengthRecorder {
  int64_t* lengths;

  void start_episode(int64_t, uint32_t) const {}
  void record_step(int64_t episode, int64_t time, uint32_t) const { lengths[episode] = time + 1; }
  void finish_episode(int64_t, bool) const {}
};

struct StepRecorder {
  const int64_t* offsets;
  int32_t* first_observations;
  bool* terminated;
  uint32_t* steps;

  void start_episode(int64_t episode, uint32_t observation) const {
    first_observations[episode] = static_cast<int32_t>(observation);
  }
  void record_step(int64_t episode, int64_t time, uint32_t row) const { steps[offsets[episode] + time] = row; }
  void finish_episode(int64_t episode, bool is_terminated) const { terminated[episode] = is_terminated; }
};

}  // namespace

Simulator::Simulator(const RdpView& rdp, const PolicyView& policy, int64_t horizon, uint64_t seed, Monitor& monitor)
    : n_states_(rdp.n_states), n_time_steps_(policy.n_time_steps), horizon_(horizon), seed_(seed) {
  std::vector<double> weights;
  std::vector<Outcome> outcomes;
  const auto append_row = [&](int64_t row, double action_probability) {
    for (int64_t i = rdp.row_offsets[row]; i < rdp.row_offsets[row + 1]; ++i) {
      const double weight = action_probability * rdp.probabilities[i];
      if (weight <= 0) continue;
      weights.push_back(weight);
      outcomes.push_back({rdp.emissions[i], rdp.targets[i]});
      can_terminate_ |= rdp.targets[i] == kTerminalState;
    }
  };
  const auto flush_distribution = [&] {
    sampler_.add_distribution(weights, outcomes);
    weights.clear();
    outcomes.clear();
  };
  append_row(n_states_ * rdp.n_actions, 1);
  flush_distribution();
  for (int64_t time = 0; time < n_time_steps_; ++time) {
    for (int64_t state = 0; state < n_states_; ++state) {
      if ((time * n_states_ + state) % 1024 == 0) monitor.check_interrupt();
      for (int64_t action = 0; action < rdp.n_actions; ++action) {
        append_row(state * rdp.n_actions + action, policy.get_distribution(time, state)[action]);
      }
      flush_distribution();
    }
  }
}

template <class Recorder>
void Simulator::simulate_episodes(int64_t n_episodes, int n_threads, Monitor& monitor, const Recorder& recorder) const {
  const int64_t episodes_per_task = kBatchSize * std::max<int64_t>(1, 8192 / (horizon_ + 1));
  parallel_for((n_episodes + episodes_per_task - 1) / episodes_per_task, n_threads, monitor, [&](int64_t task) {
    const int64_t begin_episode = task * episodes_per_task;
    const int64_t end_episode = std::min(n_episodes, begin_episode + episodes_per_task);
    monitor.report_progress(static_cast<double>(begin_episode) / static_cast<double>(n_episodes));
    for (int64_t first_episode = begin_episode; first_episode < end_episode; first_episode += kBatchSize) {
      const int64_t batch_size = std::min(kBatchSize, n_episodes - first_episode);
      std::array<Random, kBatchSize> generators;
      std::array<int32_t, kBatchSize> states;
      states.fill(kTerminalState);
      for (int64_t i = 0; i < batch_size; ++i) {
        generators[i] = Random(seed_, first_episode + i);
        const Outcome& outcome = sampler_.draw_value(0, generators[i].draw_bits());
        recorder.start_episode(first_episode + i, outcome.emission);
        states[i] = outcome.target;
      }
      bool is_running = true;
      for (int64_t time = 0; time < horizon_ && is_running; ++time) {
        if (time % 65536 == 65535) monitor.check_interrupt();
        const int64_t first_distribution = 1 + std::min(time, n_time_steps_ - 1) * n_states_;
        is_running = false;
        for (int64_t i = 0; i < kBatchSize; ++i) {
          if (states[i] == kTerminalState) continue;
          const Outcome& outcome = sampler_.draw_value(first_distribution + states[i], generators[i].draw_bits());
          recorder.record_step(first_episode + i, time, outcome.emission);
          states[i] = outcome.target;
          is_running = true;
        }
      }
      for (int64_t i = 0; i < batch_size; ++i) recorder.finish_episode(first_episode + i, states[i] == kTerminalState);
    }
  });
}

void Simulator::compute_offsets(std::span<int64_t> offsets, int n_threads, Monitor& monitor) const {
  std::fill(offsets.begin(), offsets.end(), can_terminate_ ? 0 : horizon_);
  offsets[0] = 0;
  if (can_terminate_) simulate_episodes(length(offsets) - 1, n_threads, monitor, LengthRecorder{offsets.data() + 1});
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
}

void Simulator::record_episodes(View<int64_t> offsets, std::span<int32_t> first_observations,
                                std::span<bool> terminated, std::span<uint32_t> steps, int n_threads,
                                Monitor& monitor) const {
  const StepRecorder recorder{.offsets = offsets.data(),
                              .first_observations = first_observations.data(),
                              .terminated = terminated.data(),
                              .steps = steps.data()};
  simulate_episodes(length(terminated), n_threads, monitor, recorder);
}

}  // namespace markovrep
