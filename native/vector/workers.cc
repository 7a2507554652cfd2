#include "workers.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

namespace resolver_vector {
namespace {

constexpr double kMultiplicationsPerThread = 1 << 18;
// Falling asleep and waking takes longer than most waits for another thread's last task.
constexpr int kLooksBeforeSleep = 1 << 18;

// A thread that starts after all tasks are taken finds this alive, and touches nothing else.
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
    for (int look = 0; look < kLooksBeforeSleep; ++look) {
      if (finished == count) return;
    }
    std::unique_lock<std::mutex> lock(mutex);
    all_finished.wait(lock, [this] { return finished == count; });
  }
};

}  // namespace

int Workers::ThreadsFor(double multiplications) const {
  return std::max<double>(1, std::min<double>(threads, multiplications / kMultiplicationsPerThread));
}

void Workers::Share(int threads, Index count, const std::function<void(Index)>& task) const {
  const Index others = std::min<Index>(threads, count) - 1;
  if (others < 1) {
    for (Index number = 0; number < count; ++number) task(number);
    return;
  }
  const auto tasks = std::make_shared<Tasks>();
  tasks->count = count, tasks->task = &task;
  for (Index other = 0; other < others; ++other) start([tasks] { tasks->Work(); });
  tasks->Work();
  tasks->Wait();
}

}  // namespace resolver_vector
