#include "cli/bench/driver.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "bench.waybill.h"
#include "cli/signals.h"

namespace waybill::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Random bytes for payloads. They repeat only every 16 MiB, so the store cannot compress them.
class RandomBytes {
 public:
  explicit RandomBytes(size_t payload_size)
      : payload_size_(payload_size), words_(((kPeriod + payload_size) / sizeof(uint64_t)) + 1) {
    std::ranges::generate(words_, std::mt19937_64(std::random_device()()));
  }

  void Fill(int64_t call, std::string& payload) const {
    payload.assign(reinterpret_cast<const char*>(words_.data()) + (call * payload_size_ % kPeriod),
                   payload_size_);
  }

 private:
  static constexpr size_t kPeriod = size_t{16} << 20;

  const size_t payload_size_;
  std::vector<uint64_t> words_;
};

// Ends a wait when the user asks for it, or when a count has stopped rising.
class Watchdog {
 public:
  absl::Status Check(uint64_t count, absl::string_view what) {
    if (StopRequested()) return absl::CancelledError("interrupted");
    if (std::exchange(count_, count) != count) last_progress_ = Clock::now();
    if (Clock::now() - last_progress_ < kStallTimeout) return absl::OkStatus();
    return absl::DeadlineExceededError(
        absl::StrCat("stuck for ", kStallTimeout.count(), "s with ", count, " calls ", what));
  }

 private:
  static constexpr std::chrono::seconds kStallTimeout{30};

  uint64_t count_ = 0;
  Clock::time_point last_progress_ = Clock::now();
};

// Keeps a fixed number of calls in flight: the callback of each starts the next.
// It must outlive the client's callbacks.
class Driver {
 public:
  Driver(const bench::SinkProxy& sink, const Workload& workload)
      : sink_(sink.async()),
        calls_(workload.calls),
        random_bytes_(workload.size),
        slots_(std::min(workload.in_flight, workload.calls)),
        latencies_us_(workload.calls) {}

  // Returns once every call has its OK.
  absl::Status Run() {
    for (Slot& slot : slots_) StartNext(slot, Clock::now());
    Watchdog watchdog;
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, kStopCheckInterval, [this] { return done_ == calls_ || !failure_.ok(); })) {
      failure_ = watchdog.Check(done_, "done");
    }
    started_ = calls_;
    return failure_;
  }

  uint32_t Percentile(int64_t percent) {
    const auto nth = latencies_us_.begin() + (((calls_ * percent) + 99) / 100 - 1);
    std::ranges::nth_element(latencies_us_, nth);
    return *nth;
  }

 private:
  // What one call in flight needs, used again by the next.
  struct Slot {
    bench::Load load;
    Clock::time_point started;
  };

  void StartNext(Slot& slot, Clock::time_point now) {
    const int64_t number = ++started_;
    if (number > calls_) return;
    slot.load.set_number(number);
    random_bytes_.Fill(number, *slot.load.mutable_filler());
    slot.started = now;
    sink_.Take(slot.load, options_).OnDone([this, &slot](const absl::Status& status) {
      OnDone(slot, status);
    });
  }

  void OnDone(Slot& slot, const absl::Status& status) {
    if (!status.ok()) return End(status);
    const Clock::time_point now = Clock::now();
    const auto latency = std::chrono::round<std::chrono::microseconds>(now - slot.started);
    latencies_us_[slot.load.number() - 1] = static_cast<uint32_t>(latency.count());
    if (++done_ == calls_) return End(absl::OkStatus());
    StartNext(slot, now);
  }

  void End(const absl::Status& status) {
    const std::scoped_lock lock(mutex_);
    failure_.Update(status);
    ended_.notify_one();
  }

  const bench::SinkProxyAsync& sink_;
  const CallOptions options_{};
  const int64_t calls_;
  const RandomBytes random_bytes_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> latencies_us_;
  std::atomic<int64_t> started_ = 0;
  std::atomic<int64_t> done_ = 0;

  std::mutex mutex_;
  std::condition_variable ended_;
  absl::Status failure_;
};

// The service answers the moment that it has handled enough. In between, a goal of zero shows its progress.
absl::StatusOr<bench::Tally> AwaitTally(const bench::SinkProxy& sink, uint64_t calls) {
  bench::Goal goal;
  goal.set_calls(calls);
  for (Watchdog watchdog;;) {
    absl::StatusOr<bench::Tally> tally =
        sink.AwaitTally(goal, {.delivery = Delivery::kDirect, .timeout = absl::Seconds(1)});
    if (!absl::IsDeadlineExceeded(tally.status())) return tally;
    tally = sink.AwaitTally(bench::Goal(), {.delivery = Delivery::kDirect});
    if (!tally.ok() || tally->calls() >= calls) return tally;
    if (absl::Status alive = watchdog.Check(tally->calls(), "handled"); !alive.ok()) return alive;
  }
}

absl::StatusOr<Measurement> Measure(Driver& driver, const bench::SinkProxy& sink, uint64_t calls) {
  const Clock::time_point start = Clock::now();
  if (absl::Status sent = driver.Run(); !sent.ok()) return sent;
  const absl::StatusOr<bench::Tally> tally = AwaitTally(sink, calls);
  const Clock::time_point end = Clock::now();
  if (!tally.ok()) return tally.status();
  if (tally->calls() != calls || tally->sum() != calls * (calls + 1) / 2) {
    return absl::DataLossError(absl::StrCat("the service did not handle each of the ", calls,
                                            " calls exactly once; it counted ", tally->calls()));
  }
  return Measurement{
      .elapsed = end - start, .p50_us = driver.Percentile(50), .p99_us = driver.Percentile(99)};
}

}  // namespace

absl::StatusOr<Measurement> RunWorkload(const std::string& broker, const std::string& application,
                                        const Workload& workload) {
  // The workload is the only limit on what is in flight.
  const absl::StatusOr<Client> client = Client::Connect(
      application, {.broker = broker, .max_pending_messages = SIZE_MAX, .max_pending_bytes = SIZE_MAX});
  if (!client.ok()) return client.status();
  const bench::SinkProxy sink(*client, application, {.delivery = workload.delivery});
  Driver driver(sink, workload);
  absl::StatusOr<Measurement> measurement = Measure(driver, sink, workload.calls);
  client->Close().IgnoreError();
  return measurement;
}

}  // namespace waybill::cli
