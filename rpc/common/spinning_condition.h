#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "rpc/common/clock.h"

namespace waybill::internal {

// A condition variable for a thread that is woken for each call. Waking a thread on an idle core takes longer
// than all else that a lone call does. So a thread whose last wait was very short first yields for a moment,
// and sleeps only if nothing comes. At most one thread of a process does so at a time.
class SpinningCondition {
 public:
  void NotifyOne() {
    notifications_.fetch_add(1, std::memory_order_relaxed);
    condition_.notify_one();
  }
  void NotifyAll() {
    notifications_.fetch_add(1, std::memory_order_relaxed);
    condition_.notify_all();
  }

  // Returns whether `is_ready` held by the deadline.
  bool Wait(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> is_ready,
            Clock::time_point deadline = Clock::time_point::max());

 private:
  void Spin(std::unique_lock<std::mutex>& lock, Clock::time_point until);

  std::atomic<uint32_t> notifications_ = 0;
  std::condition_variable condition_;
};

}  // namespace waybill::internal
