#include <benchmark/benchmark.h>

#include <numeric>

#include "markovrep/planning/mdp/solver_state.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep::bench {
namespace {

constexpr int32_t kActionCount = 4;
constexpr int32_t kRowNnz = 8;

// An MDP with range(0) states. The successors of a state are within a distance of range(1).
struct RandomMdp {
  explicit RandomMdp(const benchmark::State& state) : n_states(static_cast<int32_t>(state.range(0))) {
    Random random(0, 0);
    for (int64_t row = 0; row < int64_t{n_states} * kActionCount; ++row) {
      for (int i = 0; i < kRowNnz; ++i) {
        successors.push_back(static_cast<int32_t>((row / kActionCount + random.draw_index(state.range(1))) % n_states));
        probabilities.push_back(1.0 / kRowNnz);
      }
      row_offsets.push_back(length(successors));
      rewards.push_back(random.draw_uniform());
    }
  }

  MdpView make_view() const {
    return {.n_states = n_states,
            .n_actions = kActionCount,
            .row_offsets = row_offsets,
            .successors = successors,
            .probabilities = probabilities,
            .rewards = rewards,
            .max_row_nnz = kRowNnz};
  }

  void set_counters(benchmark::State& state) const {
    using benchmark::Counter;
    state.counters["per_nonzero"] = Counter(successors.size(), Counter::kIsIterationInvariantRate | Counter::kInvert);
  }

  int32_t n_states;
  Buffer<int64_t> row_offsets{0};
  Buffer<int32_t> successors;
  Buffer<double> probabilities;
  Buffer<double> rewards;
};

void measure_sweep(benchmark::State& state) {
  const RandomMdp mdp(state);
  const SolverOptions options{.discount = 0.99, .tolerance = 0, .max_sweeps = int64_t{1} << 62, .n_threads = 1};
  Monitor monitor;
  SolverState solver(mdp.make_view(), options, {}, monitor);
  for (auto _ : state) benchmark::DoNotOptimize(solver.run_sweep());
  mdp.set_counters(state);
}

// The baseline for measure_sweep: one pass over the same arrays with almost no computation.
void measure_memory_bandwidth(benchmark::State& state) {
  const RandomMdp mdp(state);
  const auto compute_checksum = [](const auto& array) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(array.data());
    return std::accumulate(bytes, bytes + array.size() * sizeof(array[0]), uint8_t{0}, std::bit_xor<uint8_t>());
  };
  for (auto _ : state) {
    benchmark::DoNotOptimize(compute_checksum(mdp.row_offsets) ^ compute_checksum(mdp.successors) ^
                             compute_checksum(mdp.probabilities) ^ compute_checksum(mdp.rewards));
  }
  mdp.set_counters(state);
}

void add_problem_sizes(benchmark::internal::Benchmark* family) {
  family->Args({500, 500})->Args({100'000, 300})->Args({100'000, 100'000});
}

BENCHMARK(measure_sweep)->Apply(add_problem_sizes);
BENCHMARK(measure_memory_bandwidth)->Apply(add_problem_sizes);

}  // namespace
}  // namespace markovrep::bench
