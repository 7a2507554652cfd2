#include "thread_pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace resolver_vector {
namespace {

constexpr double kMultiplicationsPerThread = 1 << 18;
// Sleeping and waking takes longer than most waits for another thread's last task, so the caller
// spins first.
constexpr int kSpinsBeforeSleep = 1 << 18;

// The state of one ParallelFor. It is reference-counted because a thread may start after the call
// has returned. Such a thread finds all tasks taken, and never dereferences `task`.
struct Tasks {
  Index count;
  const std::function<void(Index)>* task;
  std::atomic<Index> taken{0}, finished{0};
  std::mutex mutex;
  std::condition_variable all_finished;

  void Work() {
    for (Index number; (number = taken++) < count;) {
      (*task)(number);
      if (++finished == count) {
        const std::lock_guard<std::mutex> lock(mutex);
        all_finished.notify_one();
      }
    }
  }

  void Wait() {
    for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
      if (finished == count) return;
    }
    std::unique_lock<std::mutex> lock(mutex);
    all_finished.wait(lock, [this] { return finished == count; });
  }
};

}  // namespace

int ThreadPool::ThreadsFor(double multiplications) const {
  return std::max<double>(1,
                          std::min<double>(threads, multiplications / kMultiplicationsPerThread));
}

void ThreadPool::ParallelFor(int threads, Index count,
                             const std::function<void(Index)>& task) const {
  const Index others = std::min<Index>(threads, count) - 1;
  if (others < 1) {
    for (Index number = 0; number < count; ++number) task(number);
    return;
  }
  const auto tasks = std::make_shared<Tasks>();
  tasks->count = count, tasks->task = &task;
  for (Index other = 0; other < others; ++other) schedule([tasks] { tasks->Work(); });
  tasks->Work();
  tasks->Wait();
}

}  // namespace resolver_vector
