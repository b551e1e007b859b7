#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/time/clock.h"
#include "tests/bench/measured_broker.h"

namespace waybill::bench {

// An instance that acknowledges messages, and counts those with the key kKey apart from the others. It puts
// off a message with a "stuck" header for a day.
class Counter {
 public:
  static constexpr const char* kKey = "watched";

  explicit Counter(const MeasuredBroker& broker) : client_(broker.Connect(MeasuredBroker::kQueue)) {
    Must(client_.OnMessage([this](Context& context, const std::string&) { return Handle(context); }));
  }

  uint64_t watched() const { return watched_; }
  absl::Time last_watched_at() const { return absl::FromUnixMicros(last_watched_micros_); }
  void AwaitWatched(uint64_t goal) const {
    AwaitCount([this] { return watched_.load(); }, goal);
  }
  void AwaitOthers(uint64_t goal) const {
    AwaitCount([this] { return others_.load(); }, goal);
  }

 private:
  absl::StatusOr<std::string> Handle(const Context& context) {
    if (context.headers().contains("stuck"))
      return RetryAfter(absl::UnavailableError("stuck"), absl::Hours(24));
    if (context.key() == kKey) last_watched_micros_ = absl::ToUnixMicros(absl::Now());
    ++(context.key() == kKey ? watched_ : others_);
    return "";
  }

  std::atomic<uint64_t> watched_ = 0;
  std::atomic<uint64_t> others_ = 0;
  std::atomic<int64_t> last_watched_micros_ = 0;
  Client client_;
};

}  // namespace waybill::bench
