#include <benchmark/benchmark.h>

#include <numeric>

#include "markovrep/learning/state_merging/language_test.hpp"
#include "markovrep/learning/state_merging/layer_merging.hpp"
#include "markovrep/learning/state_merging/prefix_test.hpp"
#include "markovrep/learning/state_merging/sketch_test.hpp"
#include "random_dataset.hpp"

namespace markovrep::bench {
namespace {

constexpr double kLogDelta = -3;

// Times the exact prefix distance between the two halves of a dataset, and the merge of their tries.
void benchmark_prefix_tries(benchmark::State& state) {
  const RandomDataset dataset(state.range(0));
  const SuffixTable suffixes(dataset.batch, true);
  std::vector<uint32_t> ranks(suffixes.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  PrefixTries tries(suffixes);
  for (auto _ : state) {
    tries.reset_tries(0);
    const auto first = tries.create_trie(View<uint32_t>(ranks).first(ranks.size() / 2));
    const auto second = tries.create_trie(View<uint32_t>(ranks).subspan(ranks.size() / 2));
    benchmark::DoNotOptimize(tries.compute_distance(first, second, 0, 1));
    tries.merge_tries(first, second);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

template <class MakeTest>
void benchmark_layer_merging(benchmark::State& state, MakeTest make_test) {
  const RandomDataset dataset(state.range(0));
  const SuffixTable suffixes(dataset.batch, true);
  Monitor monitor;
  for (auto _ : state) {
    auto test = make_test(suffixes, monitor);
    benchmark::DoNotOptimize(merge_layers(suffixes, test, {}, monitor));
  }
  state.SetItemsProcessed(state.iterations() * length(dataset.batch.episodes.steps));
}

PrefixTest make_prefix_test(const SuffixTable& suffixes, Monitor&) { return {suffixes, kLogDelta}; }
LanguageTest make_language_test(const SuffixTable& suffixes, Monitor& monitor) {
  return {suffixes, {}, kLogDelta, monitor};
}
SketchTest make_sketch_test(const SuffixTable& suffixes, Monitor& monitor) {
  return {suffixes, kLogDelta, 0.01, 0, monitor};
}

BENCHMARK(benchmark_prefix_tries)->Arg(1000)->Arg(100000);
BENCHMARK_CAPTURE(benchmark_layer_merging, prefix, make_prefix_test)->Arg(1000)->Arg(100000);
BENCHMARK_CAPTURE(benchmark_layer_merging, language, make_language_test)->Arg(1000)->Arg(100000);
BENCHMARK_CAPTURE(benchmark_layer_merging, sketch, make_sketch_test)->Arg(1000)->Arg(100000);

}  // namespace

}  // namespace markovrep::bench
