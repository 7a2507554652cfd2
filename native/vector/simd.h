// Vectors of floats, as wide as the instruction set that the including file is compiled for. They
// use the vector extensions of GCC and Clang.
//
// A file that includes this must not include C++ standard headers. The linker keeps one copy of
// each inline function for the whole library, and that file's copy may use instructions that the
// processor lacks.
#ifndef RESOLVER_VECTOR_SIMD_H_
#define RESOLVER_VECTOR_SIMD_H_

#include "microkernels.h"

#if defined(__arm__) && defined(__ARM_NEON)
#include <arm_neon.h>
#elif defined(__AVX__)
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

namespace resolver_vector {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kPanelVectors = 4;
#elif defined(__AVX__)
constexpr int kLanes = 8, kPanelVectors = 2;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kPanelVectors = 4;
#else
constexpr int kLanes = 4, kPanelVectors = 2;
#endif
constexpr int kPanel = kLanes * kPanelVectors;

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));
typedef float Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));
typedef unsigned Bits __attribute__((vector_size(sizeof(Vector))));

INLINE Vector Load(const float* place) { return *reinterpret_cast<const Unaligned*>(place); }
INLINE void Store(float* place, Vector value) { *reinterpret_cast<Unaligned*>(place) = value; }
INLINE Index Min(Index one, Index other) { return one < other ? one : other; }

// These two touch only the first `size` floats, from 1 to kLanes. The other lanes are loaded as 0.
#if defined(__AVX512F__)
INLINE Vector LoadPart(const float* place, Index size) {
  return _mm512_maskz_loadu_ps((1u << size) - 1, place);
}
INLINE void StorePart(float* place, Index size, Vector value) {
  _mm512_mask_storeu_ps(place, (1u << size) - 1, value);
}
#elif defined(__AVX__)
INLINE __m256i FirstLanes(Index size) {
  return __m256i(Bits{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<unsigned>(size));
}
INLINE Vector LoadPart(const float* place, Index size) {
  return _mm256_maskload_ps(place, FirstLanes(size));
}
INLINE void StorePart(float* place, Index size, Vector value) {
  _mm256_maskstore_ps(place, FirstLanes(size), value);
}
#else
INLINE Vector LoadPart(const float* place, Index size) {
  return Vector{place[0], size > 1 ? place[1] : 0, size > 2 ? place[2] : 0,
                size > 3 ? place[3] : 0};
}
INLINE void StorePart(float* place, Index size, Vector value) {
  UNROLLED for (int i = 0; i < kLanes; ++i) {
    if (i < size) place[i] = value[i];
  }
}
#endif

// On 32-bit ARM, GCC compiles vector operators to NEON only with unsafe math options, so intrinsics
// are used.
#if defined(__arm__) && defined(__ARM_NEON)
INLINE Vector Splat(float value) { return vdupq_n_f32(value); }
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector sum) { return vmlaq_f32(sum, a, b); }
INLINE Vector Clamp(Vector value, Vector lowest, Vector highest) {
  return vminq_f32(vmaxq_f32(value, lowest), highest);
}
#else
INLINE Vector Splat(float value) { return value - Vector{}; }
INLINE Vector MultiplyAdd(Vector a, Vector b, Vector sum) { return a * b + sum; }
// NaN is passed through.
INLINE Vector Clamp(Vector value, Vector lowest, Vector highest) {
  value = lowest > value ? lowest : value;
  return highest < value ? highest : value;
}
#endif

INLINE float SumOfLanes(Vector value) {
  UNROLLED for (int half = kLanes / 2; half > 0; half /= 2) {
    UNROLLED for (int j = 0; j < half; ++j) value[j] += value[j + half];
  }
  return value[0];
}

// A float of this size has no fraction, so adding it rounds, and leaves the result in the low bits.
constexpr float kRounder = 0x1.8p23f;

// e^x = power * (1 + rest * series), where `power` is a power of two.
struct ExponentialParts {
  Vector power, rest, series;
};

// For x <= 0. Results too small for a normal float become 0.
INLINE ExponentialParts PartsOfExponential(Vector x) {
  const Vector rounder = Splat(kRounder + 127);
  x = Clamp(x, Splat(-88), Vector{});
  const Vector rounded = x * 1.44269504f + rounder, n = rounded - rounder;
  // ln 2 is split into two parts, and the first has few enough bits for its product to be exact.
  const Vector rest = x - n * 0x1.62ep-1f - n * 3.19461849e-5f;
  // A Taylor series. `rest` is below 0.35, so one more term would not change a float.
  constexpr float kFactors[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1};
  Vector series = Splat(1 / 5040.f);
  UNROLLED for (const float factor : kFactors) series = MultiplyAdd(series, rest, Splat(factor));
  return {Vector(Bits(rounded) << 23), rest, series};
}

INLINE Vector Exponential(Vector x) {
  const ExponentialParts parts = PartsOfExponential(x);
  return MultiplyAdd(parts.series, parts.rest, Splat(1)) * parts.power;
}

// e^x - 1, which keeps its precision near 0.
INLINE Vector ExponentialMinusOne(Vector x) {
  const ExponentialParts parts = PartsOfExponential(x);
  return MultiplyAdd(parts.series * parts.rest, parts.power, parts.power - 1);
}

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_SIMD_H_
