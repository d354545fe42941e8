#pragma once

#include <numeric>

#include "markovrep/support/buffer.hpp"

namespace markovrep {

// Items grouped by an integer key with a stable counting sort, in linear time.
template <class Item>
class Groups {
 public:
  // for_each_item(add_item) must call add_item(group, item) for every item. It is called twice, and must produce the
  // same items both times.
  template <class ForEachItem>
  Groups(int64_t n_groups, const ForEachItem& for_each_item) : offsets_(static_cast<size_t>(n_groups) + 2, 0) {
    for_each_item([&](int64_t group, const Item&) { ++offsets_[group + 2]; });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    items_.resize(static_cast<size_t>(offsets_.back()));
    for_each_item([&](int64_t group, const Item& item) { items_[offsets_[group + 1]++] = item; });
  }

  View<Item> operator[](int64_t group) const {
    return {items_.data() + offsets_[group], items_.data() + offsets_[group + 1]};
  }

 private:
  Buffer<int64_t> offsets_;
  Buffer<Item> items_;
};

}  // namespace markovrep
