#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/groups.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// A partition of the states of an MDP into blocks, and the states of the abstract MDP, which are the entry states of
// the blocks. A block is flat if its option models would exceed the memory budget, or would be large and eliminate few
// states. All states of a flat block are abstract states, and keep their primitive actions.
struct BlockLayout {
  BlockLayout(const MdpView& mdp, View<int32_t> blocks, int32_t n_blocks, int n_threads, Monitor& monitor);

  // Returns the distinct blocks of `states`, sorted.
  std::vector<int32_t> find_blocks(View<int32_t> states) const;

  // Indexed by block.
  Groups<int32_t> members;
  std::vector<std::vector<int32_t>> exit_states;
  std::vector<uint8_t> is_flat;

  // Indexed by ground state.
  Buffer<int32_t> block_by_state;
  Buffer<int32_t> local_indices;     // into `members` of the block
  Buffer<int32_t> abstract_indices;  // into abstract_states, or -1

  std::vector<int32_t> abstract_states;  // the ground state of each abstract state
};

}  // namespace markovrep
