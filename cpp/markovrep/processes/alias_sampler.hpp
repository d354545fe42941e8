#pragma once

#include "markovrep/support/buffer.hpp"
#include "markovrep/support/prefetch.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {

// Walker's alias method for many categorical distributions. A draw is branch-free and uses one random word.
template <class Value>
class AliasSampler {
 public:
  void reserve(size_t n_distributions, size_t n_weights) {
    ranges_.reserve(n_distributions);
    buckets_.reserve(n_weights);
  }

  // `weights` must be positive, and need not sum to 1.
  void add_distribution(View<double> weights, View<Value> values) {
    const size_t offset = buckets_.size();
    const size_t n_values = weights.size();
    ranges_.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(n_values)});
    double total_weight = 0;
    for (const double weight : weights) total_weight += weight;

    auto& [scaled_weights, underfull, overfull] = workspace_;
    scaled_weights.resize(n_values);
    underfull.clear();
    overfull.clear();
    for (size_t i = 0; i < n_values; ++i) {
      scaled_weights[i] = weights[i] * static_cast<double>(n_values) / total_weight;
      (scaled_weights[i] < 1 ? underfull : overfull).push_back(i);
      buckets_.push_back({0, {values[i], values[i]}});
    }
    while (!underfull.empty() && !overfull.empty()) {
      const size_t index = underfull.back();
      const size_t alias = overfull.back();
      underfull.pop_back();
      buckets_[offset + index].threshold = static_cast<uint32_t>(scaled_weights[index] * 0x1p32);
      buckets_[offset + index].values[1] = values[alias];
      scaled_weights[alias] = (scaled_weights[alias] + scaled_weights[index]) - 1;
      if (scaled_weights[alias] < 1) {
        overfull.pop_back();
        underfull.push_back(alias);
      }
    }
  }

  void prefetch_distribution(size_t distribution) const { prefetch(ranges_.data() + distribution); }

  const Value& draw_value(size_t distribution, uint64_t random_bits) const {
    const Range range = ranges_[distribution];
    const Bucket& bucket = buckets_[range.begin + scale_to_index(range.size, random_bits)];
    return bucket.values[static_cast<uint32_t>(random_bits) >= bucket.threshold];
  }

 private:
  struct Range {
    uint32_t begin;
    uint32_t size;
  };
  struct Bucket {
    uint32_t threshold;  // the probability of values[0], times 2^32
    Value values[2];     // the bucket's own value and its alias
  };
  struct Workspace {
    std::vector<double> scaled_weights;
    std::vector<size_t> underfull;
    std::vector<size_t> overfull;
  };

  Buffer<Range> ranges_;
  Buffer<Bucket> buckets_;
  Workspace workspace_;
};

}  // namespace markovrep
