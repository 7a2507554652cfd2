// Chooses the microkernels at run time. The tables are named after the instruction sets in
// resolver/builder/toolchain/platforms.py, for each of which microkernels.cc is compiled.
#include "microkernels.h"
#include "tensorflow/tsl/platform/cpu_info.h"

namespace resolver_vector {

extern const Microkernels avx512, avx2, baseline;

const Microkernels& BestMicrokernels() {
#if defined(__x86_64__)
  using tsl::port::TestCPUFeature;
  if (TestCPUFeature(tsl::port::AVX512F) && TestCPUFeature(tsl::port::FMA)) return avx512;
  if (TestCPUFeature(tsl::port::AVX2) && TestCPUFeature(tsl::port::FMA)) return avx2;
#endif
  return baseline;
}

}  // namespace resolver_vector
