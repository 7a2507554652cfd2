// Which kind of ARM core runs the calling thread. XNNPACK orders its instructions for each kind.
#ifndef RESOLVER_FUSED_LOOPS_ARM_CORES_H_
#define RESOLVER_FUSED_LOOPS_ARM_CORES_H_

#include <sys/auxv.h>

#include <cstdio>

namespace resolver_vector {

// ARM's part numbers. The cores of other makers count as kOther.
enum class Core : unsigned {
  kOther = 0,
  kCortexA7 = 0xc07,
  kCortexA53 = 0xd03,
  kCortexA35 = 0xd04,
  kCortexA55 = 0xd05,
  kCortexA57 = 0xd07,
  kCortexA72 = 0xd08,
  kCortexA73 = 0xd09,
  kCortexA75 = 0xd0a,
  kCortexA76 = 0xd0b,
  kNeoverseN1 = 0xd0c,
};

#if defined(__aarch64__)

inline bool HasDotProduct() {
  constexpr unsigned long kAsimdDotProduct = 1 << 20;
  return getauxval(AT_HWCAP) & kAsimdDotProduct;
}

// Threads move between big and little cores, so the answer is renewed now and then. Asking costs a
// trap into the kernel.
inline Core CurrentCore() {
  constexpr unsigned long kCanReadCpuId = 1 << 11, kMadeByArm = 0x41;
  constexpr unsigned kCallsPerAnswer = 16;
  static thread_local unsigned long id = 0, calls = 0;
  if (calls++ % kCallsPerAnswer == 0 && getauxval(AT_HWCAP) & kCanReadCpuId) {
    asm volatile("mrs %0, midr_el1" : "=r"(id));
  }
  return (id >> 24 & 0xff) == kMadeByArm ? Core(id >> 4 & 0xfff) : Core::kOther;
}

#elif defined(__arm__)

// A 32-bit program cannot read the register, so the first core stands for all.
inline Core CurrentCore() {
  static const Core core = [] {
    unsigned part = 0;
    if (std::FILE* file = std::fopen("/proc/cpuinfo", "re")) {
      char line[256];
      while (std::fgets(line, sizeof(line), file) &&
             std::sscanf(line, "CPU part : %x", &part) < 1) {
      }
      std::fclose(file);
    }
    return Core(part);
  }();
  return core;
}

#endif

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_ARM_CORES_H_
