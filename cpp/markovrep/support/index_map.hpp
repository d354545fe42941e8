#pragma once

#include "markovrep/support/types.hpp"

namespace markovrep {

// An open-addressing hash map from 64-bit keys to dense indices 0, 1, 2, ... in order of first insertion.
class IndexMap {
 public:
  static constexpr int32_t kNotFound = -1;

  // Returns the index of `key`, or kNotFound.
  int32_t find(uint64_t key) const { return slots_[find_slot(key)].index; }

  int32_t get_or_insert(uint64_t key) {
    const size_t slot = find_slot(key);
    return slots_[slot].index != kNotFound ? slots_[slot].index : insert_key(slot, key);
  }

  int32_t size() const { return static_cast<int32_t>(keys_.size()); }
  const std::vector<uint64_t>& get_keys() const { return keys_; }

 private:
  struct Slot {
    uint64_t key = 0;
    int32_t index = kNotFound;
  };

  // Fibonacci hashing with linear probing. Returns the slot that holds `key`, or the empty slot where it belongs.
  size_t find_slot(uint64_t key) const {
    size_t slot = static_cast<size_t>(((key ^ (key >> 29)) * 0x9e3779b97f4a7c15ULL) >> shift_);
    while (slots_[slot].index != kNotFound && slots_[slot].key != key) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  int32_t insert_key(size_t slot, uint64_t key);  // out of line, so that get_or_insert is inlined

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;  // 64 - log2(slots_.size())
  std::vector<uint64_t> keys_;
};

// Accumulates a weight per key. Weights must be integers, so that the sums are exact.
struct WeightCounter {
  // Returns the index of `key` in `counts`.
  int32_t add_weight(uint64_t key, double weight = 1) {
    const int32_t index = indices.get_or_insert(key);
    if (index == length(counts)) counts.push_back(0);
    counts[index] += weight;
    return index;
  }

  IndexMap indices;
  std::vector<double> counts;
};

// Packs two 32-bit values into one key, with `first` in the high bits.
inline uint64_t pack_pair(int64_t first, int64_t second) {
  return static_cast<uint64_t>(static_cast<uint32_t>(first)) << 32 | static_cast<uint32_t>(second);
}
inline int32_t unpack_first_index(uint64_t key) { return static_cast<int32_t>(key >> 32); }
inline int32_t unpack_second_index(uint64_t key) { return static_cast<int32_t>(key); }

}  // namespace markovrep
