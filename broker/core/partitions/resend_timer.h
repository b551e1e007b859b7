#pragma once

#include <algorithm>

#include "broker/core/now.h"

namespace waybill::core {

// Says when to send a question: at once, and then after growing pauses.
class ResendTimer {
 public:
  static constexpr Millis kFirstPause = 10'000;

  Millis next() const { return next_; }
  // If it is time, starts the next pause and returns true.
  bool Fire(Millis now) {
    if (now < next_) return false;
    pause_ = std::clamp(2 * pause_, kFirstPause, 60 * kFirstPause);
    next_ = now + pause_;
    return true;
  }

 private:
  Millis next_ = 0;
  Millis pause_ = 0;
};

}  // namespace waybill::core
