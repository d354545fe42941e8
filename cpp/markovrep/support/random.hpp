#pragma once

#include <utility>

#include "markovrep/support/types.hpp"

namespace markovrep {

// The SplitMix64 finalizer: a bijective hash with good avalanche behaviour.
inline uint64_t mix_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

// Maps the high 32 bits of `random_bits` to an index in [0, bound) by multiply-shift range reduction.
inline uint32_t scale_to_index(size_t bound, uint64_t random_bits) {
  return static_cast<uint32_t>(((random_bits >> 32) * bound) >> 32);
}

// The SplitMix64 generator. Standard-library distributions are avoided because they differ between platforms.
class Random {
 public:
  Random() = default;
  // The streams of one `seed` are independent, so results do not depend on which thread runs which task.
  Random(uint64_t seed, uint64_t stream) : state_(mix_bits(mix_bits(seed + kIncrement) ^ stream)) {}

  uint64_t draw_bits() { return mix_bits(state_ += kIncrement); }
  uint32_t draw_index(size_t bound) { return scale_to_index(bound, draw_bits()); }
  double draw_uniform() { return static_cast<double>(draw_bits() >> 11) * 0x1p-53; }

  // Fisher-Yates shuffle.
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[draw_index(i)]);
  }

 private:
  static constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15ULL;
  uint64_t state_ = 0;
};

}  // namespace markovrep
