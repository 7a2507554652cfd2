// A chain of elementwise ops, such as a layer norm or a GELU. It is computed a block at a time, so
// that the values in between stay in the L1 cache.
#ifndef RESOLVER_FUSED_LOOPS_ROW_PROGRAM_H_
#define RESOLVER_FUSED_LOOPS_ROW_PROGRAM_H_

#include <optional>
#include <vector>

#include "array_loops.h"
#include "vector/thread_pool.h"

namespace resolver_vector {

// A program's values are numbered, and its result is the last one.
struct Step {
  // If there is none, the step takes the mean of `a` along the last axis.
  std::optional<Operation> operation;
  // Where they are negative, the value is an input.
  int a = -1, b = -1;
};

struct RowValue {
  // It broadcasts to the result's shape, except along the last axis.
  const Index* shape;
  // Only inputs have it.
  const float* data = nullptr;
};

// All values have `rank` axes, at least 1. `result` is not empty, and may be the array of an input
// that has its shape.
void RunSteps(const ThreadPool& pool, const std::vector<Step>& steps,
              const std::vector<RowValue>& values, Index rank, float* result);

}  // namespace resolver_vector

#endif  // RESOLVER_FUSED_LOOPS_ROW_PROGRAM_H_
