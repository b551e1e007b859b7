#pragma once

#include <algorithm>
#include <cstdint>

#include "broker/core/now.h"

namespace waybill::core {

// Spaces starts evenly, by the generic cell rate algorithm. Its times are nanoseconds on the steady clock.
class RateMeter {
 public:
  struct Rule {
    // The time between two starts. Zero: no limit.
    int64_t interval = 0;
    // How far starts may run ahead of that pace: the burst less one, times the interval.
    int64_t tolerance = 0;
  };

  // The earliest time of the next start.
  Millis NextStart(const Rule& rule) const {
    if (rule.interval == 0 || paced_until_ == 0) return 0;
    return (std::max<int64_t>(PacedUntil(rule) - rule.tolerance, 0) + kMillisecond - 1) / kMillisecond;
  }

  // Whether it would behave as a new one does.
  bool IsAtRest(const Rule& rule, Millis now) const {
    return rule.interval == 0 || paced_until_ == 0 || PacedUntil(rule) <= now * kMillisecond;
  }

  void CountStart(const Rule& rule, Millis now) {
    if (rule.interval == 0) return;
    // Timers tick in milliseconds and come late. A quick rate makes up for that, or it could not be reached.
    const int64_t slack = rule.interval < 10 * kMillisecond ? 2 * kMillisecond : 0;
    paced_until_ = std::max(PacedUntil(rule), (now * kMillisecond) - slack) + rule.interval;
    last_start_ = now * kMillisecond;
  }

 private:
  static constexpr int64_t kMillisecond = 1'000'000;

  // After a change to a quicker rate, the old one holds nothing back.
  int64_t PacedUntil(const Rule& rule) const {
    return std::min(paced_until_, last_start_ + rule.tolerance + rule.interval);
  }

  // When the starts so far would have ended, had they kept the pace.
  int64_t paced_until_ = 0;
  int64_t last_start_ = 0;
};

}  // namespace waybill::core
