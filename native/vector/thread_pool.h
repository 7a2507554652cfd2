// A parallel for loop, on top of any pool that can schedule a function.
#ifndef RESOLVER_VECTOR_THREAD_POOL_H_
#define RESOLVER_VECTOR_THREAD_POOL_H_

#include <functional>

#include "microkernels.h"

namespace resolver_vector {

// The time to read and write one element of a tensor, measured in GEMM multiplications.
constexpr double kElementCost = 8;

struct ThreadPool {
  int threads;
  // Schedules a function to run on another thread.
  std::function<void(std::function<void()>)> schedule;

  // How many threads are worth waking for this many multiplications.
  int ThreadsFor(double multiplications) const;

  // Calls `task` with each number below `count`, on this thread and up to `threads - 1` others.
  void ParallelFor(int threads, Index count, const std::function<void(Index)>& task) const;
};

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_THREAD_POOL_H_
