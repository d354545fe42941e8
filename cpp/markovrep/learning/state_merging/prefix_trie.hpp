#pragma once

#include "markovrep/learning/state_merging/suffix_table.hpp"

namespace markovrep {

// Tries that count the prefixes of multisets of suffixes. A node is expanded lazily, on its first visit.
class PrefixTries {
 public:
  using NodeId = int32_t;
  struct Child {
    uint32_t code;
    NodeId node;
  };

  explicit PrefixTries(const SuffixTable& suffixes);

  // Frees every trie. New tries hold suffixes that begin at step `start_time`.
  void reset_tries(int64_t start_time);
  NodeId create_trie(View<uint32_t> ranks);
  // Adds the suffixes of `source` to `target`, and frees `source`.
  void merge_tries(NodeId target, NodeId source);

  int64_t get_count(NodeId node) const { return nodes_[node].count; }

  // Returns the prefix distance L∞^p: the largest difference between the two tries in the frequency of any prefix.
  // Skips prefixes whose frequency is below `min_frequency` in both, and stops once the distance reaches `cutoff`.
  double compute_distance(NodeId first_root, NodeId second_root, double min_frequency, double cutoff);

 private:
  struct Node {
    int64_t count = 0;
    int64_t time = 0;
    std::vector<uint32_t> ranks;  // before expansion
    std::vector<Child> children;  // after expansion, sorted by code
    bool is_expanded = false;
  };

  // The suffixes that continue with one code, in the node that is being expanded.
  struct Bucket {
    uint32_t n_ranks = 0;
    uint32_t weight = 0;
    uint32_t* cursor = nullptr;
  };

  NodeId allocate_node(int64_t count, int64_t time);
  void expand_node(NodeId node);

  const SuffixTable& suffixes_;
  int64_t start_time_ = 0;
  std::vector<Node> nodes_;
  std::vector<NodeId> free_nodes_;
  std::vector<Bucket> buckets_;  // by code
  std::vector<std::pair<NodeId, NodeId>> stack_;
};

}  // namespace markovrep
