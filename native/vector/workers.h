// How the tasks of a computation are shared between threads.
#ifndef RESOLVER_VECTOR_WORKERS_H_
#define RESOLVER_VECTOR_WORKERS_H_

#include <functional>

#include "loops.h"

namespace resolver_vector {

// Reading and writing an element of a tensor takes as long as so many multiplications in a product.
constexpr double kElementCost = 8;

struct Workers {
  int threads;
  // Has another thread call a function, some time.
  std::function<void(std::function<void()>)> start;

  // How many threads are worth waking for this many multiplications.
  int ThreadsFor(double multiplications) const;

  // Calls `task` with each number below `count`, on this thread and up to `threads - 1` others.
  void Share(int threads, Index count, const std::function<void(Index)>& task) const;
};

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_WORKERS_H_
