// Loops over arrays of floats. array_loops.cc is compiled once for each instruction set.
#ifndef RESOLVER_FUSED_LOOPS_ARRAY_LOOPS_H_
#define RESOLVER_FUSED_LOOPS_ARRAY_LOOPS_H_

#include "vector/microkernels.h"

namespace resolver_vector {

// Each is the op of TensorFlow that has this name.
enum class Operation : char {
  kAdd,
  kSub,
  kMul,
  kRealDiv,
  kSquaredDifference,
  kMaximum,
  kMinimum,
  // Its second operand is the slope.
  kLeakyRelu,
  kSquare,
  kNeg,
  kRelu,
  kRelu6,
  kElu,
  kSigmoid,
  kTanh,
  kErf,
  kRsqrt,
};

// Rows, each of which is consecutive floats, or one that is repeated.
struct Floats {
  const float* data;
  bool is_repeated = false;
  Index row_stride = 0;
};

struct Extent {
  Index columns, rows = 1;
};

// A chain of operations is applied to about this many elements at a time, which fit the L1 cache.
constexpr Index kBlockSize = 1024;

struct ArrayLoops {
  // An operation with one operand ignores the values of `b`. `results` may be an operand's array,
  // and its rows follow each other.
  void (*apply)(Operation operation, Floats a, Floats b, Extent extent, float* results);
  float (*sum)(const float* values, Index size);
  // The elementwise maximum of `count` arrays. Like TensorFlow's MaxPool, it passes over NaN, and
  // gives no less than the lowest finite float.
  void (*maximum)(const float* const* arrays, Index count, Index size, float* results);
  // The range of the values and 0. Its ends are not finite if any value is not.
  ClampRange (*range)(const float* values, Index size);
  // Rounds each `value * factor + offset` to a number from 0 to 255, and adds `lowest`.
  void (*quantize)(const float* values, Index size, float factor, float offset, int lowest,
                   char* bytes);
};

const ArrayLoops& BestArrayLoops();

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_ARRAY_LOOPS_H_
