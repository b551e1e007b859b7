#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/notice.h"
#include "broker/core/now.h"

namespace waybill::core {

// Logs something that may happen very often: the first time at once, and after that a line with a count every
// few seconds.
class SummaryLog final : public Task {
 public:
  SummaryLog(Scheduler& scheduler, const Now& now, Effects& effects)
      : Task(scheduler), now_(now), effects_(effects) {}

  void Warn(std::string text) {
    latest_ = std::move(text);
    if (count_++ == 0) Schedule();
  }

 private:
  void Step(Wakeup& wakeup) override {
    constexpr Millis kInterval = 10'000;
    if (count_ == 0) return;
    if (now_.steady < next_line_) return wakeup.AtSteady(next_line_);
    effects_.Log(Severity::kWarning,
                 count_ == 1 ? latest_ : absl::StrCat(latest_, " (and ", count_ - 1, " more like it)"));
    count_ = 0;
    next_line_ = now_.steady + kInterval;
  }

  const Now& now_;
  Effects& effects_;
  std::string latest_;
  uint64_t count_ = 0;
  Millis next_line_ = 0;
};

}  // namespace waybill::core
