#include "rpc/common/spinning_condition.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace waybill::internal {
namespace {

// A little more than a call through a broker on the same machine takes.
constexpr std::chrono::microseconds kMaxSpin{200};

thread_local bool last_wait_was_short = false;
std::atomic_flag is_any_spinning;

}  // namespace

void SpinningCondition::Spin(std::unique_lock<std::mutex>& lock, Clock::time_point until) {
  if (is_any_spinning.test_and_set(std::memory_order_relaxed)) return;
  const uint32_t seen = notifications_.load(std::memory_order_relaxed);
  lock.unlock();
  while (notifications_.load(std::memory_order_relaxed) == seen && Clock::now() < until)
    std::this_thread::yield();
  is_any_spinning.clear(std::memory_order_relaxed);
  lock.lock();
}

bool SpinningCondition::Wait(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready,
                             Clock::time_point deadline) {
  if (is_ready()) return true;
  const Clock::time_point start = Clock::now();
  if (last_wait_was_short) Spin(lock, std::min(deadline, start + kMaxSpin));
  const bool ready = condition_.wait_until(lock, deadline, is_ready);
  last_wait_was_short = ready && Clock::now() - start < kMaxSpin;
  return ready;
}

}  // namespace waybill::internal
