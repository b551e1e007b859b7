#pragma once

#include <algorithm>
#include <chrono>

#include "rpc/client/clock.h"

namespace waybill::internal {

// How many queued messages an instance takes beyond those it can start now: as many as it lately got
// through in one period. Quick handlers thus get deep buffers, and slow ones leave the work to others.
class Appetite {
 public:
  // A message that has waited this long in the buffer goes back to the broker.
  static constexpr std::chrono::milliseconds kPatience{250};

  int extra() const { return std::max(this_period_, last_period_); }

  void OnFinished(Clock::time_point started, Clock::time_point now) {
    if (now - period_start_ > kPeriod) {
      last_period_ = std::exchange(this_period_, 0);
      period_start_ = now;
    }
    if (now - started < kPeriod / 2) ++this_period_;
  }

  void OnOverfed() { this_period_ = last_period_ = 0; }

 private:
  static constexpr std::chrono::milliseconds kPeriod{50};

  Clock::time_point period_start_;
  int this_period_ = 0;
  int last_period_ = 0;
};

}  // namespace waybill::internal
