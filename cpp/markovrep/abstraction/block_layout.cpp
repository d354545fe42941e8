#include "markovrep/abstraction/block_layout.hpp"

#include "markovrep/abstraction/region.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

// The budget for all option models, in elements, is the larger of kMinModelBudget and kModelBudgetPerEntry times the
// number of entries and rows of the MDP.
constexpr double kMinModelBudget = 1 << 25;
constexpr double kModelBudgetPerEntry = 8;
constexpr double kLargeModelThreshold = 1 << 16;  // elements in the option models of one block

}  // namespace

BlockLayout::BlockLayout(const MdpView& mdp, View<int32_t> blocks, int32_t n_blocks, int n_threads, Monitor& monitor)
    : members(n_blocks,
              [&](const auto& add_item) {
                for (int32_t state = 0; state < mdp.n_states; ++state) add_item(blocks[state], state);
              }),
      exit_states(n_blocks),
      is_flat(n_blocks),
      block_by_state(blocks.begin(), blocks.end()),
      local_indices(mdp.n_states),
      abstract_indices(mdp.n_states, -1) {
  std::vector<std::pair<double, int32_t>> block_costs(n_blocks);  // (model elements per state, block)
  parallel_for(n_blocks, n_threads, monitor, [&](int64_t block) {
    std::vector<int32_t>& exits = exit_states[block];
    for (int32_t local_index = 0; const int32_t state : members[block]) {
      local_indices[state] = local_index++;
      for (const int32_t successor : mdp.get_successors(state)) {
        if (blocks[successor] != block) exits.push_back(successor);
      }
    }
    sort_and_deduplicate(exits);
    const size_t n_options = 1 + find_blocks(exits).size();
    block_costs[block] = {static_cast<double>((1 + exits.size()) * n_options), block};
  });

  std::vector<uint8_t> is_abstract(mdp.n_states);
  for (const std::vector<int32_t>& exits : exit_states) {
    for (const int32_t state : exits) is_abstract[state] = true;
  }
  std::ranges::sort(block_costs);
  const auto mdp_size = static_cast<double>(mdp.successors.size() + mdp.rewards.size());
  double remaining_budget = std::max(kMinModelBudget, kModelBudgetPerEntry * mdp_size);
  for (const auto& [elements_per_state, block] : block_costs) {
    const View<int32_t> states = members[block];
    const double n_elements = elements_per_state * static_cast<double>(states.size());
    const auto n_entry_states = std::ranges::count_if(states, [&](int32_t state) { return is_abstract[state]; });
    const bool is_inefficient = n_elements > kLargeModelThreshold && 2 * n_entry_states > length(states);
    if (!is_inefficient) remaining_budget -= n_elements;
    is_flat[block] = is_inefficient || remaining_budget < 0;
    if (!is_flat[block]) continue;
    for (const int32_t state : states) is_abstract[state] = true;
  }

  if (!std::ranges::max(is_abstract)) is_abstract[0] = true;  // the abstract MDP must have a state
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    if (!is_abstract[state]) continue;
    abstract_indices[state] = static_cast<int32_t>(abstract_states.size());
    abstract_states.push_back(state);
  }
}

std::vector<int32_t> BlockLayout::find_blocks(View<int32_t> states) const {
  std::vector<int32_t> blocks;
  for (const int32_t state : states) blocks.push_back(block_by_state[state]);
  sort_and_deduplicate(blocks);
  return blocks;
}

}  // namespace markovrep
