#include <benchmark/benchmark.h>

#include "markovrep/processes/alias_sampler.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep::bench {
namespace {

constexpr int kSuccessorCount = 8;

// A random walk on a Markov chain with range(0) states. The draws are dependent, so this measures latency.
void measure_sampling(benchmark::State& state) {
  const int64_t n_states = state.range(0);
  Random random(0, 0);
  AliasSampler<uint32_t> sampler;
  for (int64_t source = 0; source < n_states; ++source) {
    std::vector<double> weights;
    std::vector<uint32_t> successors;
    for (int i = 0; i < kSuccessorCount; ++i) {
      weights.push_back(0.01 + random.draw_uniform());
      successors.push_back(random.draw_index(n_states));
    }
    sampler.add_distribution(weights, successors);
  }
  uint32_t chain_state = 0;
  for (auto _ : state) {
    chain_state = sampler.draw_value(chain_state, random.draw_bits());
    benchmark::DoNotOptimize(chain_state);
  }
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK(measure_sampling)->Arg(20)->Arg(100'000);

}  // namespace
}  // namespace markovrep::bench
