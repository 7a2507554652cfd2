// Requests transparent huge pages for large allocations, since many systems grant them only on
// request. A GEMM reads its weights with long strides, and with small pages it stalls on TLB
// misses.
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

extern "C" int __real_posix_memalign(void** block, size_t alignment, size_t size);

// native/fused overrides this.
extern "C" {
__attribute__((weak)) bool resolver_wants_huge_pages = true;
}

extern "C" int __wrap_posix_memalign(void** block, size_t alignment, size_t size) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const int error = __real_posix_memalign(block, alignment, size);
  if (error == 0 && size >= kHugePage && resolver_wants_huge_pages) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(*block);
    const uintptr_t first = (start + kHugePage - 1) & -kHugePage,
                    last = (start + size) & -kHugePage;
    if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
  }
  return error;
}
