#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "broker/gateways/endpoints/event_loop.h"

namespace waybill::endpoints {

// How many queued messages an endpoint holds beyond those that it can start now: as many as it lately
// finished in one period. A quick endpoint thus need not wait for a commit between requests, and a slow one
// leaves the work to others.
class PrefetchWindow {
 public:
  int size() const { return std::min(std::max(this_period_, last_period_), kMaxSize); }

  void OnFinished(Clock::time_point started) {
    const Clock::time_point now = Clock::now();
    if (now - period_start_ > kPeriod) {
      last_period_ = std::exchange(this_period_, 0);
      period_start_ = now;
    }
    if (now - started < kPeriod / 2) ++this_period_;
  }

  void Reset() { this_period_ = last_period_ = 0; }

 private:
  static constexpr std::chrono::milliseconds kPeriod{50};
  static constexpr int kMaxSize = 1024;

  Clock::time_point period_start_;
  int this_period_ = 0;
  int last_period_ = 0;
};

}  // namespace waybill::endpoints
