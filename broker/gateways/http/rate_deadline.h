#pragma once

#include <algorithm>
#include <chrono>

#include "broker/gateways/http/limits.h"

namespace waybill::http {

// The deadline of a transfer that must keep up kMinBytesPerSecond. Each transferred byte moves it later, but
// never more than `max_ahead` past the present, so a quick start does not excuse a long stall.
class RateDeadline {
 public:
  using Clock = std::chrono::steady_clock;

  RateDeadline(Clock::time_point first, Clock::duration max_ahead) : at_(first), max_ahead_(max_ahead) {}

  void OnTransferred(size_t bytes, Clock::time_point now) {
    const std::chrono::microseconds earned(bytes * std::micro::den / kMinBytesPerSecond);
    at_ = std::min<Clock::time_point>(at_ + earned, now + max_ahead_);
  }

  Clock::time_point at() const { return at_; }

 private:
  Clock::time_point at_;
  Clock::duration max_ahead_;
};

}  // namespace waybill::http
