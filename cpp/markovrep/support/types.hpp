#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace markovrep {

using std::int32_t;
using std::int64_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

// A non-owning, read-only array.
template <class T>
using View = std::span<const T>;

// Returns the size of `container` as a signed integer.
template <class Container>
int64_t length(const Container& container) {
  return static_cast<int64_t>(container.size());
}

}  // namespace markovrep
