// This file is compiled once for each instruction set, as vector/simd.h says.
#include "array_loops.h"

#include "vector/simd.h"

namespace resolver_vector {
namespace {

constexpr unsigned kSignBit = 1u << 31;

INLINE Vector Magnitude(Vector x) { return Vector(Bits(x) & ~kSignBit); }
INLINE Vector WithSignOf(Vector x, Vector value) {
  return Vector(Bits(Magnitude(value)) | (Bits(x) & kSignBit));
}

INLINE Vector Sigmoid(Vector x) {
  const Vector power = Exponential(-Magnitude(x));
  return (x > 0 ? Splat(1) : power) / (power + 1);
}

INLINE Vector Tanh(Vector x) {
  const Vector less = ExponentialMinusOne(Magnitude(x) * -2);
  return WithSignOf(x, less / (less + 2));
}

// erf(x) = 1 - e^(-x * p(x)). The polynomial is a minimax fit for the relative error of erf from 0
// to 4, which is 4e-8. From there on the result rounds to 1.
INLINE Vector Erf(Vector x) {
  constexpr float kFactors[] = {-3.80985506e-4f, 1.25169325e-3f, 2.05804425e-4f, -0.0193217892f,
                                0.10281444f,     0.636616492f,   1.12837921f};
  const Vector size = Clamp(Magnitude(x), Vector{}, Splat(4));
  Vector sum = Splat(4.07063867e-5f);
  UNROLLED for (const float factor : kFactors) sum = MultiplyAdd(sum, size, Splat(factor));
  return WithSignOf(x, ExponentialMinusOne(-size * sum));
}

template <typename Function>
INLINE void MapRow(Floats a, Floats b, Index size, float* results, Function function) {
  float repeated[2][kLanes];
  Store(repeated[0], Splat(*a.data));
  Store(repeated[1], Splat(*b.data));
  const float *x = a.is_repeated ? repeated[0] : a.data, *y = b.is_repeated ? repeated[1] : b.data;
  const Index x_step = a.is_repeated ? 0 : kLanes, y_step = b.is_repeated ? 0 : kLanes;
  for (; size >= kLanes; size -= kLanes, x += x_step, y += y_step, results += kLanes) {
    // Other operations come between two blocks, so the processor does not foresee the next.
    __builtin_prefetch(x + kBlockSize, 0, 2);
    __builtin_prefetch(results + kBlockSize, 0, 2);
    Store(results, function(Load(x), Load(y)));
  }
  if (size) StorePart(results, size, function(LoadPart(x, size), LoadPart(y, size)));
}

template <typename Function>
INLINE void Map(Floats a, Floats b, Extent extent, float* results, Function function) {
  for (Index row = 0; row < extent.rows; ++row, a.data += a.row_stride, b.data += b.row_stride) {
    MapRow(a, b, extent.columns, results + row * extent.columns, function);
  }
}

// Layer norms take only one root for each row, so this needs no vectors.
void Rsqrt(Floats a, Extent extent, float* results) {
  for (Index row = 0; row < extent.rows; ++row, a.data += a.row_stride) {
    for (Index i = 0; i < extent.columns; ++i) {
      *results++ = 1 / __builtin_sqrtf(a.data[a.is_repeated ? 0 : i]);
    }
  }
}

bool IsOneRow(Floats x, Extent extent) {
  return x.row_stride == (x.is_repeated ? 0 : extent.columns);
}

void Apply(Operation operation, Floats a, Floats b, Extent extent, float* results) {
  if (extent.columns == 0) return;
  if (IsOneRow(a, extent) && IsOneRow(b, extent)) extent = {extent.columns * extent.rows};
#define CASE(name, expression)        \
  case Operation::name:               \
    return Map(a, b, extent, results, \
               [](Vector x, [[maybe_unused]] Vector y) { return expression; })
  switch (operation) {
    CASE(kAdd, x + y);
    CASE(kSub, x - y);
    CASE(kMul, x * y);
    CASE(kRealDiv, x / y);
    CASE(kSquaredDifference, (x - y) * (x - y));
    CASE(kMaximum, ((x < y) | (y != y)) ? y : x);
    CASE(kMinimum, ((x > y) | (y != y)) ? y : x);
    CASE(kLeakyRelu, x > 0 ? x : x * y);
    CASE(kSquare, x * x);
    CASE(kNeg, -x);
    CASE(kRelu, Clamp(x, Vector{}, Splat(__builtin_inff())));
    CASE(kRelu6, Clamp(x, Vector{}, Splat(6)));
    CASE(kElu, x < 0 ? ExponentialMinusOne(x) : x);
    CASE(kSigmoid, Sigmoid(x));
    CASE(kTanh, Tanh(x));
    CASE(kErf, Erf(x));
    case Operation::kRsqrt:
      return Rsqrt(a, extent, results);
  }
#undef CASE
}

float Sum(const float* values, Index size) {
  // Halving keeps the rounding error of a long row small.
  constexpr Index kLongest = 64 * kLanes;
  if (size > kLongest) {
    const Index half = size / 2 / kLanes * kLanes;
    return Sum(values, half) + Sum(values + half, size - half);
  }
  Vector sums = {}, others = {};
  for (; size >= 2 * kLanes; size -= 2 * kLanes, values += 2 * kLanes) {
    sums += Load(values), others += Load(values + kLanes);
  }
  float sum = SumOfLanes(sums + others);
  for (Index i = 0; i < size; ++i) sum += values[i];
  return sum;
}

void Maximum(const float* const* arrays, Index count, Index size, float* results) {
  for (Index i = 0; i < size; i += kLanes) {
    const bool is_whole = i + kLanes <= size;
    Vector best = Splat(-__FLT_MAX__);
    for (Index j = 0; j < count; ++j) {
      const Vector value = is_whole ? Load(arrays[j] + i) : LoadPart(arrays[j] + i, size - i);
      best = value > best ? value : best;
    }
    is_whole ? Store(results + i, best) : StorePart(results + i, size - i, best);
  }
}

ClampRange Range(const float* values, Index size) {
  // Read as integers, the bits of floats are ordered by magnitude, and those of NaN come last. The
  // largest signed one is then the highest value, and the largest unsigned one the lowest.
  typedef int SignedBits __attribute__((vector_size(sizeof(Vector))));
  SignedBits highest = {};
  Bits lowest = Bits{} + kSignBit;
  const auto take = [&](Vector value) {
    highest = SignedBits(value) > highest ? SignedBits(value) : highest;
    lowest = Bits(value) > lowest ? Bits(value) : lowest;
  };
  for (; size >= kLanes; size -= kLanes, values += kLanes) take(Load(values));
  if (size) take(LoadPart(values, size));
  int high = highest[0];
  unsigned low = lowest[0];
  for (int j = 1; j < kLanes; ++j) {
    high = highest[j] > high ? highest[j] : high, low = lowest[j] > low ? lowest[j] : low;
  }
  return {Vector(Bits{} + low)[0], Vector(SignedBits{} + high)[0]};
}

void Quantize(const float* values, Index size, float factor, float offset, int lowest,
              char* bytes) {
  typedef unsigned char Bytes __attribute__((vector_size(kLanes)));
  const auto quantized = [=](Vector value) {
    value = Clamp(MultiplyAdd(value, Splat(factor), Splat(offset)), Vector{}, Splat(255));
    return __builtin_convertvector(Bits(value + (kRounder + lowest)), Bytes);
  };
  for (; size >= kLanes; size -= kLanes, values += kLanes, bytes += kLanes) {
    const Bytes whole = quantized(Load(values));
    __builtin_memcpy(bytes, &whole, kLanes);
  }
  if (size == 0) return;
  const Bytes last = quantized(LoadPart(values, size));
  __builtin_memcpy(bytes, &last, size);
}

}  // namespace

extern const ArrayLoops RESOLVER_ARRAY_LOOPS;
const ArrayLoops RESOLVER_ARRAY_LOOPS = {Apply, Sum, Maximum, Range, Quantize};

}  // namespace resolver_vector
