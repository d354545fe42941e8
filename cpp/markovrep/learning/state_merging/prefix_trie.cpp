#include "markovrep/learning/state_merging/prefix_trie.hpp"

#include <algorithm>
#include <cmath>

#include "markovrep/support/prefetch.hpp"

namespace markovrep {
namespace {

constexpr size_t kPrefetchDistance = 32;

bool has_lower_code(const PrefixTries::Child& left, const PrefixTries::Child& right) { return left.code < right.code; }

}  // namespace

PrefixTries::PrefixTries(const SuffixTable& suffixes)
    : suffixes_(suffixes), buckets_(suffixes.get_batch().get_code_count()) {}

void PrefixTries::reset_tries(int64_t start_time) {
  start_time_ = start_time;
  nodes_.clear();
  free_nodes_.clear();
}

PrefixTries::NodeId PrefixTries::allocate_node(int64_t count, int64_t time) {
  if (free_nodes_.empty()) {
    free_nodes_.push_back(static_cast<NodeId>(nodes_.size()));
    nodes_.emplace_back();
  }
  const NodeId node = free_nodes_.back();
  free_nodes_.pop_back();
  nodes_[node].count = count;
  nodes_[node].time = time;
  return node;
}

PrefixTries::NodeId PrefixTries::create_trie(View<uint32_t> ranks) {
  const NodeId root = allocate_node(suffixes_.sum_weights(ranks), start_time_);
  nodes_[root].ranks.assign(ranks.begin(), ranks.end());
  return root;
}

void PrefixTries::expand_node(NodeId node) {
  if (nodes_[node].is_expanded) return;
  const int64_t time = nodes_[node].time;
  const View<uint32_t> column = suffixes_.get_column(time);
  const std::vector<uint32_t> ranks = std::move(nodes_[node].ranks);
  std::vector<Child> children;
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (i + kPrefetchDistance < ranks.size() && ranks[i + kPrefetchDistance] < column.size()) {
      prefetch(&column[ranks[i + kPrefetchDistance]]);
    }
    const uint32_t rank = ranks[i];
    if (rank >= column.size()) continue;
    Bucket& bucket = buckets_[column[rank]];
    bucket.weight += suffixes_.get_weight(rank);
    if (bucket.n_ranks++ == 0) children.push_back({column[rank], 0});
  }
  std::sort(children.begin(), children.end(), has_lower_code);
  for (Child& child : children) {
    Bucket& bucket = buckets_[child.code];
    child.node = allocate_node(bucket.weight, time + 1);
    nodes_[child.node].ranks.resize(bucket.n_ranks);
    bucket = {.cursor = nodes_[child.node].ranks.data()};
  }
  for (const uint32_t rank : ranks) {
    if (rank < column.size()) *buckets_[column[rank]].cursor++ = rank;
  }
  nodes_[node].children = std::move(children);
  nodes_[node].is_expanded = true;
}

void PrefixTries::merge_tries(NodeId target, NodeId source) {
  stack_.assign(1, {target, source});
  while (!stack_.empty()) {
    const auto [target_node, source_node] = stack_.back();
    stack_.pop_back();
    nodes_[target_node].count += nodes_[source_node].count;
    if (!nodes_[target_node].is_expanded && !nodes_[source_node].is_expanded) {
      std::vector<uint32_t>& ranks = nodes_[target_node].ranks;
      ranks.insert(ranks.end(), nodes_[source_node].ranks.begin(), nodes_[source_node].ranks.end());
    } else {
      expand_node(target_node);
      expand_node(source_node);
      std::vector<Child>& children = nodes_[target_node].children;
      for (const Child& child : nodes_[source_node].children) {
        const auto match = std::lower_bound(children.begin(), children.end(), child, has_lower_code);
        if (match != children.end() && match->code == child.code) {
          stack_.emplace_back(match->node, child.node);
        } else {
          children.insert(match, child);
        }
      }
    }
    nodes_[source_node] = Node{};
    free_nodes_.push_back(source_node);
  }
}

double PrefixTries::compute_distance(NodeId first_root, NodeId second_root, double min_frequency, double cutoff) {
  const auto first_total = static_cast<double>(get_count(first_root));
  const auto second_total = static_cast<double>(get_count(second_root));
  const auto get_frequency = [&](NodeId node, double total) { return static_cast<double>(get_count(node)) / total; };
  double distance = 0;
  stack_.assign(1, {first_root, second_root});
  while (!stack_.empty() && distance < cutoff) {
    const auto [first_node, second_node] = stack_.back();
    stack_.pop_back();
    // Branch and bound: no extension of this prefix can differ by more than its higher frequency.
    const double bound = std::max(get_frequency(first_node, first_total), get_frequency(second_node, second_total));
    if (bound < min_frequency || bound <= distance) continue;
    expand_node(first_node);
    expand_node(second_node);
    auto first = nodes_[first_node].children.cbegin();
    auto second = nodes_[second_node].children.cbegin();
    const auto first_end = nodes_[first_node].children.cend();
    const auto second_end = nodes_[second_node].children.cend();
    while (first != first_end || second != second_end) {
      if (second == second_end || (first != first_end && first->code < second->code)) {
        distance = std::max(distance, get_frequency(first->node, first_total));
        ++first;
      } else if (first == first_end || second->code < first->code) {
        distance = std::max(distance, get_frequency(second->node, second_total));
        ++second;
      } else {
        const double difference = get_frequency(first->node, first_total) - get_frequency(second->node, second_total);
        distance = std::max(distance, std::abs(difference));
        stack_.emplace_back(first->node, second->node);
        ++first;
        ++second;
      }
    }
  }
  return distance;
}

}  // namespace markovrep
