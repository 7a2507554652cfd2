// Chooses the array loops for the instruction set that vector/dispatch.cc has chosen.
#include "array_loops.h"

namespace resolver_vector {

extern const ArrayLoops avx512_loops, avx2_loops, baseline_loops;

const ArrayLoops& BestArrayLoops() {
#if defined(__x86_64__)
  static const Index lanes = BestMicrokernels().lanes;
  if (lanes > 4) return lanes == 16 ? avx512_loops : avx2_loops;
#endif
  return baseline_loops;
}

}  // namespace resolver_vector
