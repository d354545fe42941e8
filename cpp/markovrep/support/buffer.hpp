#pragma once

#include <memory>

#include "markovrep/support/types.hpp"

namespace markovrep {

// Requests transparent huge pages for the aligned part of the range. Does nothing where they are unsupported.
void request_huge_pages(void* address, size_t n_bytes);

template <class T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <class Other>
  BufferAllocator(const BufferAllocator<Other>&) {}

  T* allocate(size_t n_elements) {
    T* address = std::allocator<T>().allocate(n_elements);
    request_huge_pages(address, n_elements * sizeof(T));
    return address;
  }
  void deallocate(T* address, size_t n_elements) { std::allocator<T>().deallocate(address, n_elements); }
  template <class Item>
  void construct(Item* address) {
    ::new (static_cast<void*>(address)) Item;
  }
  bool operator==(const BufferAllocator&) const = default;
};

// A vector for large arrays. Resizing leaves elements uninitialized, so unwritten pages are never committed.
template <class T>
using Buffer = std::vector<T, BufferAllocator<T>>;

}  // namespace markovrep
