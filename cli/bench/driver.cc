#include "cli/bench/driver.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "bench.waybill.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "waybill/admin.h"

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

// Like random keys, these are in no order. The factor is odd, so no two numbers give the same key.
std::string IdempotencyKeyOf(uint64_t number) {
  return absl::StrCat(absl::Hex(number * uint64_t{0x9e3779b97f4a7c15}, absl::kZeroPad16));
}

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
  Driver(const std::deque<bench::SinkProxy>& sinks, const Workload& workload)
      : workload_(workload),
        calls_(workload.calls),
        random_bytes_(workload.size),
        slots_(std::min(workload.in_flight, workload.calls)),
        latencies_us_(workload.calls) {
    for (size_t i = 0; i < slots_.size(); ++i) slots_[i].sink = &sinks[i % sinks.size()].async();
  }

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
    const bench::SinkProxyAsync* sink = nullptr;
    bench::Load load;
    CallOptions options;
    Clock::time_point started;
  };

  void StartNext(Slot& slot, Clock::time_point now) {
    const int64_t number = ++started_;
    if (number > calls_) return;
    slot.load.set_number(number);
    random_bytes_.Fill(number, *slot.load.mutable_filler());
    if (workload_.keys > 0) slot.options.key = absl::StrCat("key-", number % workload_.keys);
    if (workload_.idempotent) slot.options.idempotency_key = IdempotencyKeyOf(number);
    slot.started = now;
    if (workload_.results) {
      slot.sink->Answer(slot.load, slot.options)
          .OnDone([this, &slot](const absl::StatusOr<bench::Receipt>& receipt) { OnReceipt(slot, receipt); });
    } else {
      slot.sink->Take(slot.load, slot.options).OnDone([this, &slot](const absl::Status& status) {
        OnDone(slot, status);
      });
    }
  }

  void OnReceipt(Slot& slot, const absl::StatusOr<bench::Receipt>& receipt) {
    if (receipt.ok() && receipt->number() != slot.load.number())
      return End(
          absl::DataLossError(absl::StrCat("call ", slot.load.number(), " got another call's result")));
    OnDone(slot, receipt.status());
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

  const Workload workload_;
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

absl::Status SetPaused(const Client& client, const std::string& application, bool paused) {
  admin::Request request;
  request.mutable_pause()->set_application(application);
  request.mutable_pause()->set_paused(paused);
  return Admin(client).Ask(request).status();
}

// Each of these two makes all calls, and returns the time from which the run counts.
absl::StatusOr<Clock::time_point> SendLive(Driver& driver) {
  const Clock::time_point start = Clock::now();
  if (absl::Status sent = driver.Run(); !sent.ok()) return sent;
  return start;
}

absl::StatusOr<Clock::time_point> SendBacklog(Driver& driver, const Client& client,
                                              const std::string& application) {
  if (absl::Status paused = SetPaused(client, application, true); !paused.ok()) return paused;
  if (absl::Status sent = driver.Run(); !sent.ok()) return sent;
  Note("draining the backlog");
  const Clock::time_point start = Clock::now();
  if (absl::Status resumed = SetPaused(client, application, false); !resumed.ok()) return resumed;
  return start;
}

absl::StatusOr<Measurement> Measure(Driver& driver, const bench::SinkProxy& sink, uint64_t calls,
                                    Clock::time_point start) {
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

// Many systems start a process with a limit of 1,024, and each connection takes one.
void AllowAllDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<std::vector<Client>> ConnectCallers(const std::string& broker, const std::string& application,
                                                   const Workload& workload) {
  AllowAllDescriptors();
  // The workload is the only limit on what is in flight.
  const ClientOptions options{.broker = broker,
                              .max_pending_messages = SIZE_MAX,
                              .max_pending_bytes = SIZE_MAX,
                              .run_inline = workload.inline_caller,
                              .grpc_only = workload.grpc_only};
  std::vector<Client> clients;
  while (std::ssize(clients) < workload.connections) {
    if (StopRequested()) return absl::CancelledError("interrupted");
    absl::StatusOr<Client> client = Client::Connect(application, options);
    if (!client.ok()) return client.status();
    clients.push_back(*std::move(client));
  }
  return clients;
}

}  // namespace

absl::StatusOr<Measurement> RunWorkload(const std::string& broker, const std::string& application,
                                        const Workload& workload) {
  const absl::StatusOr<std::vector<Client>> clients = ConnectCallers(broker, application, workload);
  if (!clients.ok()) return clients.status();
  std::deque<bench::SinkProxy> sinks;
  for (const Client& client : *clients)
    sinks.emplace_back(client, application, ProxyOptions{.delivery = workload.delivery});
  Driver driver(sinks, workload);
  const absl::StatusOr<Clock::time_point> start =
      workload.backlog ? SendBacklog(driver, clients->front(), application) : SendLive(driver);
  absl::StatusOr<Measurement> measurement =
      start.ok() ? Measure(driver, sinks.front(), workload.calls, *start) : start.status();
  // After a failure, a wait for each of many clients would add up.
  const absl::Time deadline = absl::Now() + absl::Seconds(5);
  for (const Client& client : *clients)
    client.Close(std::max(deadline - absl::Now(), absl::ZeroDuration())).IgnoreError();
  return measurement;
}

}  // namespace waybill::cli
