#include "markovrep/support/buffer.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace markovrep {

void request_huge_pages([[maybe_unused]] void* address, [[maybe_unused]] size_t n_bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePageSize = size_t{1} << 21;
  if (std::align(kHugePageSize, kHugePageSize, address, n_bytes))
    madvise(address, n_bytes / kHugePageSize * kHugePageSize, MADV_HUGEPAGE);
#endif
}

}  // namespace markovrep
