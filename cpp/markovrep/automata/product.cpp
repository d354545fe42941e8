#include "markovrep/automata/product.hpp"

#include "markovrep/automata/pair_index.hpp"

namespace markovrep {
namespace {

constexpr int32_t kPrefetchDistance = 8;
constexpr int64_t kMaxReservedEdges = int64_t{1} << 24;

}  // namespace

MachineProduct build_machine_product(const MachineView& first, const MachineView& second, View<int32_t> cascade_inputs,
                                     int64_t max_states, Monitor& monitor) {
  PairIndex pairs(first.n_states, second.n_states, max_states);
  Buffer<int32_t> targets;
  const int64_t n_reserved_states =
      std::min(int64_t{first.n_states} * second.n_states, kMaxReservedEdges / first.n_inputs);
  targets.reserve(n_reserved_states * first.n_inputs);
  pairs.get_or_insert(first.initial_state, second.initial_state);

  // Calls visit_edge(first_target, second_target). `second_target` is kNoTransition if either machine halts.
  const auto for_each_edge = [&](int32_t pair, const auto& visit_edge) {
    const int64_t first_edge = first.get_first_edge(pairs.first_states[pair]);
    const View<int32_t> second_targets = second.get_targets(pairs.second_states[pair]);
    for (int32_t input = 0; input < first.n_inputs; ++input) {
      const int32_t first_target = first.targets[first_edge + input];
      const int32_t second_input = cascade_inputs.empty() ? input : cascade_inputs[first_edge + input];
      const bool is_undefined = first_target == kNoTransition || second_input == kNoTransition;
      visit_edge(first_target, is_undefined ? kNoTransition : second_targets[second_input]);
    }
  };
  for (int32_t pair = 0; pair < pairs.size(); ++pair) {
    if (pair % 16384 == 0) monitor.check_interrupt();
    if (pairs.size() - pair > kPrefetchDistance) {
      for_each_edge(pair + kPrefetchDistance, [&](int32_t first_target, int32_t second_target) {
        if (second_target != kNoTransition) pairs.prefetch_pair(first_target, second_target);
      });
    }
    for_each_edge(pair, [&](int32_t first_target, int32_t second_target) {
      targets.push_back(second_target == kNoTransition ? kNoTransition
                                                       : pairs.get_or_insert(first_target, second_target));
    });
  }
  return {std::move(pairs.first_states), std::move(pairs.second_states), std::move(targets)};
}

}  // namespace markovrep
