#include "markovrep/planning/expansion.hpp"

namespace markovrep {
namespace {

constexpr int kMaxSearchDepth = 8;

bool has_large_neighborhood(const MdpView& mdp, int32_t source) {
  const size_t min_size = std::min(2048, mdp.n_states * 3 / 4);
  std::vector<bool> is_visited(mdp.n_states);
  std::vector<int32_t> queue{source};
  is_visited[source] = true;
  size_t head = 0;
  for (int depth = 0; depth < kMaxSearchDepth; ++depth) {
    for (const size_t level_end = queue.size(); head < level_end; ++head) {
      for (const int32_t successor : mdp.get_successors(queue[head])) {
        if (is_visited[successor]) continue;
        is_visited[successor] = true;
        queue.push_back(successor);
      }
      if (queue.size() >= min_size) return true;
    }
  }
  return false;
}

}  // namespace

bool has_fast_expansion(const MdpView& mdp) {
  // Several sources are tried, because any single state may be absorbing.
  constexpr double kSourceFractions[] = {0.618034, 0.236068, 0.854102, 0.472136};
  return std::ranges::any_of(kSourceFractions, [&](double fraction) {
    return has_large_neighborhood(mdp, static_cast<int32_t>(fraction * mdp.n_states));
  });
}

}  // namespace markovrep
