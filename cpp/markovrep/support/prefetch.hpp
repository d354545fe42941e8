#pragma once

namespace markovrep {

// Hints that `address` will be read soon.
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
  __asm__ volatile("");  // otherwise GCC eliminates a function that only prefetches as dead code
#endif
}

}  // namespace markovrep
