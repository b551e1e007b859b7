#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "broker/core/common/scheduler.h"
#include "broker/core/now.h"

namespace waybill::core {

// What a message waits for meanwhile.
inline constexpr const char* kBackOffReason = "the end of a pause that the receiver has asked for";

// Holds queued messages back from an endpoint or an application that has asked for a pause. After the pause
// it lets one delivery through at a time, the probe, until one is not throttled. A probe that takes
// long is joined by another each second, so that one slow handler does not stop all others.
class BackOff {
 public:
  static constexpr Millis kFirstPause = 1000;
  static constexpr Millis kMaxPause = 300'000;
  static constexpr Millis kProbeInterval = 1000;

  bool blocks() const { return paused_ || probe_ != 0; }
  bool is_probing() const { return probing_; }
  bool IsProbe(uint64_t token) const { return first_probe_ != 0 && token >= first_probe_; }
  // Whether more probes have failed in this back-off, with the present one, than in the last.
  bool OutlastsTheLast() const { return failed_probes_ >= std::min(last_failed_probes_, kMaxComparedProbes); }
  // Whether a delivery that was made after this one has succeeded.
  bool HasSucceededSince(uint64_t token) const { return last_success_ > token; }

  void Step(Millis now, Wakeup& wakeup) {
    paused_ = now < until_;
    if (paused_) wakeup.AtSteady(until_);
    if (now >= probed_at_ + kProbeInterval) probe_ = 0;
    if (probe_ != 0) wakeup.AtSteady(probed_at_ + kProbeInterval);
  }

  void OnDelivered(uint64_t token, Millis now) {
    if (!probing_) return;
    if (first_probe_ == 0) first_probe_ = token;
    probe_ = token;
    probed_at_ = now;
  }
  // For any outcome but a throttled one.
  void OnAnswered(uint64_t token, bool succeeded) {
    if (succeeded) last_success_ = std::max(last_success_, token);
    if (!IsProbe(token)) return;
    probing_ = false;
    first_probe_ = probe_ = 0;
    last_failed_probes_ = std::exchange(failed_probes_, 0);
  }
  // Follows every delivery, with an outcome or without.
  void OnReleased(uint64_t token) {
    if (token == probe_) probe_ = 0;
  }

  // Starts or extends the pause, and returns what is left of it. `asked` is zero if no time was named.
  Millis Pause(uint64_t token, Millis asked, Millis now) {
    // The deliveries that were under way when the pause began say nothing new.
    if (!probing_) {
      own_pause_ = kFirstPause;
    } else if (IsProbe(token)) {
      ++failed_probes_;
      own_pause_ = std::clamp(2 * own_pause_, kFirstPause, kMaxPause);
    }
    until_ = std::max(until_, now + (asked > 0 ? std::min(asked, kMaxPause) : own_pause_));
    paused_ = probing_ = true;
    first_probe_ = 0;
    return until_ - now;
  }
  // Has the next delivery probe, without a pause.
  void ProbeNext() {
    probing_ = true;
    first_probe_ = 0;
    own_pause_ = kFirstPause / 2;
  }

 private:
  // With doubling pauses, these outlast a quota that is counted by the minute.
  static constexpr uint32_t kMaxComparedProbes = 6;

  bool paused_ = false;
  bool probing_ = false;
  Millis until_ = 0;
  Millis own_pause_ = 0;
  uint32_t failed_probes_ = 0;
  uint32_t last_failed_probes_ = 0;
  Millis probed_at_ = 0;
  // Tokens, or zero: the first probe since the pause, and the one that holds others back.
  uint64_t first_probe_ = 0;
  uint64_t probe_ = 0;
  uint64_t last_success_ = 0;
};

}  // namespace waybill::core
