// Implements tsl::mutex with Abseil's mutex, which saves a dependency on nsync.
#include "tensorflow/tsl/platform/mutex.h"

#include <new>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tsl {
namespace {

static_assert(sizeof(absl::Mutex) <= sizeof(internal::MuData));
static_assert(sizeof(absl::CondVar) <= sizeof(internal::CVData));

absl::Mutex* Of(internal::MuData* data) { return reinterpret_cast<absl::Mutex*>(data); }
absl::CondVar* Of(internal::CVData* data) { return reinterpret_cast<absl::CondVar*>(data); }
absl::Condition Of(const Condition& condition) { return {&condition, &Condition::Eval}; }

}  // namespace

mutex::mutex() { new (&mu_) absl::Mutex; }
void mutex::lock() { Of(&mu_)->Lock(); }
bool mutex::try_lock() { return Of(&mu_)->TryLock(); }
void mutex::unlock() { Of(&mu_)->Unlock(); }
void mutex::lock_shared() { Of(&mu_)->ReaderLock(); }
bool mutex::try_lock_shared() { return Of(&mu_)->ReaderTryLock(); }
void mutex::unlock_shared() { Of(&mu_)->ReaderUnlock(); }
void mutex::Await(const Condition& condition) { Of(&mu_)->Await(Of(condition)); }

bool mutex::AwaitWithDeadline(const Condition& condition, uint64 deadline_ns) {
  return Of(&mu_)->AwaitWithDeadline(Of(condition),
                                     absl::UnixEpoch() + absl::Nanoseconds(deadline_ns));
}

condition_variable::condition_variable() { new (&cv_) absl::CondVar; }
void condition_variable::wait(mutex_lock& lock) { Of(&cv_)->Wait(Of(&lock.mutex()->mu_)); }
void condition_variable::notify_one() { Of(&cv_)->Signal(); }
void condition_variable::notify_all() { Of(&cv_)->SignalAll(); }

std::cv_status internal::wait_until_system_clock(CVData* cv, MuData* mu,
                                                 std::chrono::system_clock::time_point deadline) {
  const bool late = Of(cv)->WaitWithDeadline(Of(mu), absl::FromChrono(deadline));
  return late ? std::cv_status::timeout : std::cv_status::no_timeout;
}

}  // namespace tsl
