// CRC-32C with the SSE4.2 instruction, chosen at run time. Checksums take much of the time to load
// a checkpoint, and TensorFlow uses the instruction only in builds that require it of every
// processor.
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tsl::crc32c {

#if defined(__x86_64__)
bool CanAccelerate() {
  unsigned a, b, c, d;
  return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_SSE4_2);
}

__attribute__((target("sse4.2"))) uint32_t AcceleratedExtend(uint32_t sum, const char* data,
                                                             size_t size) {
  uint64_t state = ~sum;
  for (uint64_t word; size >= sizeof word; data += sizeof word, size -= sizeof word) {
    std::memcpy(&word, data, sizeof word);
    state = __builtin_ia32_crc32di(state, word);
  }
  while (size--) state = __builtin_ia32_crc32qi(state, *data++);
  return ~state;
}
#else
bool CanAccelerate() { return false; }
uint32_t AcceleratedExtend(uint32_t, const char*, size_t) { __builtin_trap(); }
#endif

}  // namespace tsl::crc32c
