#pragma once

#include <string>

#include "markovrep/errors/errors.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/index_map.hpp"
#include "markovrep/support/prefetch.hpp"

namespace markovrep {

// Assigns dense indices to the state pairs of a product, in order of first insertion. Uses a direct-address table if
// that is small, and a hash map otherwise.
class PairIndex {
 public:
  PairIndex(int64_t n_first_states, int64_t n_second_states, int64_t max_pairs)
      : n_second_states_(n_second_states), max_pairs_(max_pairs) {
    const int64_t table_size = n_first_states * n_second_states;
    if (table_size <= kMaxTableSize) table_.assign(table_size, IndexMap::kNotFound);
  }

  int32_t get_or_insert(int32_t first_state, int32_t second_state) {
    const int32_t new_index = size();
    int32_t index;
    if (table_.empty()) {
      index = hash_map_.get_or_insert(pack_pair(first_state, second_state));
    } else {
      int32_t& entry = table_[first_state * n_second_states_ + second_state];
      if (entry == IndexMap::kNotFound) entry = new_index;
      index = entry;
    }
    if (index < new_index) return index;
    if (new_index >= max_pairs_) {
      throw LimitError("the product has more than " + std::to_string(max_pairs_) + " states; see max_states");
    }
    first_states.push_back(first_state);
    second_states.push_back(second_state);
    return new_index;
  }

  void prefetch_pair(int32_t first_state, int32_t second_state) const {
    if (!table_.empty()) prefetch(&table_[first_state * n_second_states_ + second_state]);
  }

  int32_t size() const { return static_cast<int32_t>(first_states.size()); }

  Buffer<int32_t> first_states;
  Buffer<int32_t> second_states;

 private:
  static constexpr int64_t kMaxTableSize = int64_t{1} << 24;

  int64_t n_second_states_;
  int64_t max_pairs_;
  Buffer<int32_t> table_;
  IndexMap hash_map_;
};

}  // namespace markovrep
