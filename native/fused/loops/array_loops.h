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
  kIdentity,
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

// Consecutive floats, or one that is repeated.
struct Floats {
  const float* data;
  bool is_repeated = false;
};

struct ArrayLoops {
  // An operation with one operand ignores the values of `b`. `results` may be an operand's array.
  void (*apply)(Operation operation, Floats a, Floats b, Index size, float* results);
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
