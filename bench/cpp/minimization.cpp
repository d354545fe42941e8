#include "markovrep/automata/minimization.hpp"

#include <benchmark/benchmark.h>

#include "markovrep/support/random.hpp"

namespace markovrep::bench {
namespace {

// Moore machines with range(0) states. Hashing solves a random machine, and a chain needs Hopcroft's algorithm.
void measure_refinement(benchmark::State& state, bool is_chain) {
  constexpr int32_t kInputCount = 4;
  const auto n_states = static_cast<int32_t>(state.range(0));
  Random random(0, 0);
  Buffer<int32_t> targets;
  Buffer<int32_t> outputs;
  for (int32_t source = 0; source < n_states; ++source) {
    for (int32_t input = 0; input < kInputCount; ++input) {
      targets.push_back(is_chain ? std::clamp(source + 1 - input, 0, n_states - 1)
                                 : static_cast<int32_t>(random.draw_index(n_states)));
    }
    outputs.push_back(is_chain ? source == n_states - 1 : static_cast<int32_t>(random.draw_index(2)));
  }
  const MachineView machine{
      .n_states = n_states, .n_inputs = kInputCount, .initial_state = 0, .targets = targets, .state_outputs = outputs};
  Monitor monitor;
  for (auto _ : state) benchmark::DoNotOptimize(find_equivalence_classes(machine, 1, monitor));
  using benchmark::Counter;
  state.counters["per_edge"] = Counter(targets.size(), Counter::kIsIterationInvariantRate | Counter::kInvert);
}

BENCHMARK_CAPTURE(measure_refinement, random, false)->Arg(10'000)->Arg(1'000'000);
BENCHMARK_CAPTURE(measure_refinement, chain, true)->Arg(10'000)->Arg(1'000'000);

}  // namespace
}  // namespace markovrep::bench
