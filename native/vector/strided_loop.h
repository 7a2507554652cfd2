// A parallel loop over tensors that have different strides, for broadcasts and transposes.
#ifndef RESOLVER_VECTOR_STRIDED_LOOP_H_
#define RESOLVER_VECTOR_STRIDED_LOOP_H_

#include <functional>

#include "thread_pool.h"

namespace resolver_vector {

// A distance in elements, in the result and in each of two inputs.
struct Offsets {
  Index result, a, b;
};

struct Dimension {
  Index size;
  Offsets step;
};

// A rectangle of the two innermost dimensions.
struct Block {
  Offsets start;
  Dimension rows, columns;
};

// Calls `visit` with blocks that cover every element once. `dimensions` lists the outermost first,
// and is overwritten. `cost` is the time for one element, measured in GEMM multiplications.
void ForEachBlock(const ThreadPool& pool, Dimension* dimensions, int rank, double cost,
                  const std::function<void(const Block&)>& visit);

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_STRIDED_LOOP_H_
