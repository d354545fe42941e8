#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The states grouped by breadth-first distance to the goal states, which have the highest rewards. States that cannot
// reach a goal state form the first level.
struct StateLevels {
  StateLevels(const MdpView& mdp, Monitor& monitor);

  int64_t size() const { return length(offsets) - 1; }

  Buffer<int32_t> order;
  Buffer<int32_t> parents;        // for order[i], a successor in the previous level, or the state itself
  std::vector<int32_t> offsets;   // of the levels in `order`
  Buffer<uint8_t> has_self_loop;  // indexed by state
  double min_greedy_reward = 0;   // the minimum over states of the maximum reward
};

}  // namespace markovrep
