// Waking a thread takes longer than many loops do. So a helper, which is a thread of the pool that
// takes part in a loop, stays awake for a moment afterwards, and joins the next loop unasked.
#include "thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace resolver_vector {
namespace {

constexpr double kMultiplicationsPerThread = 1 << 18;
// Longer than the gap between two layers of a model. A session without work is asleep after this.
constexpr std::chrono::microseconds kPatience(200);

// Waits without sleeping. Returns false if `is_done` was still false after kPatience.
template <typename Condition>
bool SpinUntil(Condition is_done) {
  constexpr int kLooksPerYield = 128;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  do {
    for (int look = 0; look < kLooksPerYield; ++look) {
      if (is_done()) return true;
#if defined(__x86_64__)
      // Leaves the core to its other hardware thread.
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// One ParallelFor. It is reference-counted because a helper may look at it after the call has
// returned. That helper finds all numbers taken, and never calls `task`.
class Loop {
 public:
  Loop(Index threads, Index count, const std::function<void(Index)>& task)
      : parts_(threads), task_(task), unfinished_(count) {
    for (Index i = 0; i < threads; ++i) {
      parts_[i].next = count * i / threads, parts_[i].end = count * (i + 1) / threads;
    }
  }

  Index parts() const { return parts_.size(); }

  // Does this part, and then what is left of the others.
  void Work(Index own_part) {
    Index done = 0;
    for (Index i = 0; i < parts(); ++i) {
      Part& part = parts_[(own_part + i) % parts()];
      for (Index number; (number = part.next++) < part.end; ++done) task_(number);
    }
    if (done && (unfinished_ -= done) == 0) {
      const std::lock_guard<std::mutex> lock(mutex_);
      finished_.notify_one();
    }
  }

  void Wait() {
    const auto is_finished = [this] { return unfinished_ == 0; };
    if (SpinUntil(is_finished)) return;
    std::unique_lock<std::mutex> lock(mutex_);
    finished_.wait(lock, is_finished);
  }

 private:
  struct Part {
    std::atomic<Index> next;
    Index end;
  };

  std::vector<Part> parts_;
  const std::function<void(Index)>& task_;
  std::atomic<Index> unfinished_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

// It is held for a few instructions, and a thread that slept for it would miss its loop.
class SpinLock {
 public:
  void lock() {
    while (is_locked_.exchange(true, std::memory_order_acquire)) {
      SpinUntil([this] { return !is_locked_; });
    }
  }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_locked_{false};
};

// Brings loops and helpers together. A helper only serves the pool that it belongs to.
class Board {
 public:
  // Offers all parts but the first. Returns how many more helpers the caller must schedule.
  Index Offer(const ThreadPool& pool, const std::shared_ptr<Loop>& loop) {
    const std::lock_guard<SpinLock> lock(lock_);
    Team& team = teams_[pool.identity];
    for (Index part = loop->parts(); --part;) team.offers.push_back({loop, part});
    const Index lacking = Index(team.offers.size()) - team.free_helpers;
    const Index more = std::max<Index>(0, std::min(lacking, pool.threads - 1 - team.helpers));
    team.helpers += more, team.free_helpers += more;
    ++team.loops_offered;
    return more;
  }

  void Withdraw(const void* pool, const std::shared_ptr<Loop>& loop) {
    const std::lock_guard<SpinLock> lock(lock_);
    const auto team = teams_.find(pool);
    if (team == teams_.end()) return;
    std::vector<Share>& offers = team->second.offers;
    const auto is_of_loop = [&](const Share& share) { return share.loop == loop; };
    offers.erase(std::remove_if(offers.begin(), offers.end(), is_of_loop), offers.end());
  }

  // The life of a helper.
  void Help(const void* pool) {
    std::unique_lock<SpinLock> lock(lock_);
    Team& team = teams_[pool];
    for (bool may_wait = true; may_wait || !team.offers.empty(); lock.lock()) {
      if (team.offers.empty()) {
        // Only a loop of its own pool keeps a helper awake.
        const unsigned seen = team.loops_offered;
        lock.unlock();
        may_wait = SpinUntil([&] { return team.loops_offered != seen; });
        continue;
      }
      const Share share = std::move(team.offers.back());
      team.offers.pop_back();
      --team.free_helpers;
      lock.unlock();
      share.loop->Work(share.part);
      ++team.free_helpers;
      may_wait = true;
    }
    --team.free_helpers;
    if (--team.helpers == 0) teams_.erase(pool);
  }

 private:
  struct Share {
    std::shared_ptr<Loop> loop;
    Index part;
  };

  struct Team {
    std::vector<Share> offers;
    // Those that are scheduled or awake, and those of them that are not in a loop.
    Index helpers = 0;
    std::atomic<Index> free_helpers{0};
    std::atomic<unsigned> loops_offered{0};
  };

  SpinLock lock_;
  std::map<const void*, Team> teams_;
};

}  // namespace

int ThreadPool::ThreadsFor(double multiplications) const {
  return std::max<double>(1,
                          std::min<double>(threads, multiplications / kMultiplicationsPerThread));
}

void ThreadPool::ParallelFor(int threads, Index count,
                             const std::function<void(Index)>& task) const {
  if (std::min<Index>(threads, count) < 2) {
    for (Index number = 0; number < count; ++number) task(number);
    return;
  }
  // It is never destroyed, since helpers may be awake while the program exits.
  static Board* const board = new Board;
  const auto loop = std::make_shared<Loop>(std::min<Index>(threads, count), count, task);
  for (Index more = board->Offer(*this, loop); more > 0; --more) {
    schedule([pool = identity] { board->Help(pool); });
  }
  loop->Work(0);
  board->Withdraw(identity, loop);
  loop->Wait();
}

}  // namespace resolver_vector
