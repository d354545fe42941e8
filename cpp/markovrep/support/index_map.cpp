#include "markovrep/support/index_map.hpp"

namespace markovrep {

int32_t IndexMap::insert_key(size_t slot, uint64_t key) {
  slots_[slot] = {key, size()};
  keys_.push_back(key);
  // A collision costs a branch misprediction, so tables that fit in the cache have a lower load factor.
  const size_t min_slots_per_key = keys_.size() < 2048 ? 8 : 2;
  if (keys_.size() * min_slots_per_key > slots_.size()) {
    slots_.assign(slots_.size() * 2, Slot{});
    --shift_;
    for (int32_t i = 0; i < size(); ++i) slots_[find_slot(keys_[i])] = {keys_[i], i};
  }
  return size() - 1;
}

}  // namespace markovrep
