// Rounding sizes and addresses up.
#ifndef RESOLVER_VECTOR_ROUNDING_H_
#define RESOLVER_VECTOR_ROUNDING_H_

#include <cstdint>

#include "microkernels.h"

namespace resolver_vector {

inline Index CeilDiv(Index total, Index part) { return (total + part - 1) / part; }
inline Index RoundUp(Index total, Index unit) { return CeilDiv(total, unit) * unit; }

// The array must have kFloatsPerCacheLine floats to spare.
inline float* AtCacheLine(float* array) {
  constexpr uintptr_t kLine = kFloatsPerCacheLine * sizeof(float);
  return reinterpret_cast<float*>((reinterpret_cast<uintptr_t>(array) + kLine - 1) & -kLine);
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_ROUNDING_H_
