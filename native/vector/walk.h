// Going through tensors that are laid out differently, as broadcasting and transposing do.
#ifndef RESOLVER_VECTOR_WALK_H_
#define RESOLVER_VECTOR_WALK_H_

#include <functional>

#include "workers.h"

namespace resolver_vector {

// A distance in elements, in the result and in each of two inputs.
struct Offsets {
  Index result, a, b;
};

struct Dimension {
  Index size;
  Offsets step;
};

// A part of the two innermost dimensions.
struct Block {
  Offsets start;
  Dimension rows, columns;
};

// Calls `visit` with blocks that cover every element once. `dimensions` start with the outermost,
// and are overwritten. `cost` is that of one element, in multiplications.
void Walk(const Workers& workers, Dimension* dimensions, int rank, double cost,
          const std::function<void(const Block&)>& visit);

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_WALK_H_
