// A parallel for loop, on top of any pool that can schedule a function.
#ifndef RESOLVER_VECTOR_THREAD_POOL_H_
#define RESOLVER_VECTOR_THREAD_POOL_H_

#include <functional>

#include "rounding.h"

namespace resolver_vector {

// The time to read and write one element of a tensor, measured in GEMM multiplications.
constexpr double kElementCost = 8;

// Into how many tasks a thread's part of a loop is split, where that costs little.
constexpr Index kTasksPerThread = 4;

struct ThreadPool {
  int threads;
  // Schedules a function to run on another thread.
  std::function<void(std::function<void()>)> schedule;
  // Equal for all the objects that schedule on the same threads.
  const void* identity = nullptr;

  // How many threads are worth waking for this many multiplications.
  int ThreadsFor(double multiplications) const;

  // Calls `task` with each number below `count`, on this thread and up to `threads - 1` others.
  // Each thread starts with its own part of the numbers, so that it finds the results of its part
  // of the last loop in its cache.
  void ParallelFor(int threads, Index count, const std::function<void(Index)>& task) const;
};

}  // namespace resolver_vector

#endif  // RESOLVER_VECTOR_THREAD_POOL_H_
