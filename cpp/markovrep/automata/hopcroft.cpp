#include "markovrep/automata/hopcroft.hpp"

#include "markovrep/support/groups.hpp"
#include "markovrep/support/partition.hpp"

namespace markovrep {
namespace {

struct IncomingEdge {
  int32_t source;
  int32_t position;
};

}  // namespace

Buffer<int32_t> refine_partition(const MachineView& machine, View<int32_t> blocks, int64_t n_blocks, Monitor& monitor) {
  size_t max_out_degree = 0;
  const Groups<IncomingEdge> incoming_edges(machine.n_states, [&](const auto& add_item) {
    for (int32_t state = 0; state < machine.n_states; ++state) {
      const View<int32_t> targets = machine.get_targets(state);
      max_out_degree = std::max(max_out_degree, targets.size());
      for (int32_t position = 0; position < length(targets); ++position) {
        if (targets[position] != kNoTransition) add_item(targets[position], IncomingEdge{state, position});
      }
    }
  });
  Partition partition(blocks, n_blocks);
  std::vector<Buffer<int32_t>> sources_by_position(max_out_degree);
  std::vector<int32_t> active_positions;
  for (int64_t splitter = 0; splitter < partition.size(); ++splitter) {
    if (splitter % 4096 == 0) monitor.check_interrupt();
    for (const int32_t state : partition.get_members(splitter)) {
      for (const IncomingEdge edge : incoming_edges[state]) {
        if (sources_by_position[edge.position].empty()) active_positions.push_back(edge.position);
        sources_by_position[edge.position].push_back(edge.source);
      }
    }
    for (const int32_t position : active_positions) {
      for (const int32_t source : sources_by_position[position]) partition.mark_state(source);
      partition.split_blocks();
      sources_by_position[position].clear();
    }
    active_positions.clear();
  }
  Buffer<int32_t> refined_blocks(machine.n_states);
  for (int32_t state = 0; state < machine.n_states; ++state) refined_blocks[state] = partition.get_block(state);
  return refined_blocks;
}

}  // namespace markovrep
