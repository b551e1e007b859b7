#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "rpc/common/clock.h"

namespace waybill::internal {

// Decides how many queued messages an instance prefetches beyond those that it can start now: as many as it
// has lately finished in one period. Quick handlers thus get deep buffers, and slow ones leave the work to
// other instances.
class PrefetchWindow {
 public:
  // A message that has waited this long in the buffer goes back to the broker.
  static constexpr std::chrono::milliseconds kMaxBufferTime{250};

  int extra() const { return std::max(this_period_, last_period_); }

  void OnFinished(Clock::time_point started, Clock::time_point now) {
    if (now - period_start_ > kPeriod) {
      last_period_ = std::exchange(this_period_, 0);
      period_start_ = now;
    }
    if (now - started < kPeriod / 2) ++this_period_;
  }

  void Reset() { this_period_ = last_period_ = 0; }

 private:
  static constexpr std::chrono::milliseconds kPeriod{50};

  Clock::time_point period_start_;
  int this_period_ = 0;
  int last_period_ = 0;
};

}  // namespace waybill::internal
