#include "tests/bench/capacity_rows.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/counter.h"
#include "tests/bench/measured_broker.h"

namespace waybill::bench {
namespace {

// Each message of one key waits for the fsync of the one before, so only this share is drained by
// handlers and the rest is purged.
constexpr uint64_t kOneDrainedIn = 100;
constexpr uint64_t kOneOtherKeyIn = 100;

constexpr double kMaxResidentBytes = 200e6;
constexpr double kMaxThreads = 50;

void CheckMemoryAndThreads(const Usage& usage, Report& report) {
  report.AddBelow("peak_resident_bytes", usage.peak_resident_bytes, kMaxResidentBytes);
  report.AddBelow("peak_threads", usage.peak_threads, kMaxThreads);
}

// Sends one message with a new key and one without, and gives the seconds until both are handled.
double HandleHealthyMessages(const MeasuredBroker& broker) {
  const absl::Time start = absl::Now();
  for (const char* key : {"healthy", ""})
    Must(
        broker.client().Request(MeasuredBroker::kQueue, "", {.delivery = Delivery::kPersistent, .key = key}));
  return absl::ToDoubleSeconds(absl::Now() - start);
}

uint64_t Purge(const MeasuredBroker& broker) {
  admin::Request purge;
  purge.mutable_purge()->set_application(MeasuredBroker::kQueue);
  return Must(Admin(broker.client()).AskAll(purge)).affected();
}

std::string ApplicationName(uint64_t number) { return absl::StrCat("App", number); }

// The configuration of `count` applications, which all have the same `settings`.
std::string ManyApplications(uint64_t count, const std::string& settings) {
  std::string config;
  for (uint64_t i = 0; i < count; ++i)
    absl::StrAppend(&config, "[[application]]\nname = '", ApplicationName(i), "'\n", settings, "\n");
  return config;
}

void AwaitApplications(const MeasuredBroker& broker, uint64_t goal,
                       bool (*holds)(const admin::ApplicationStatus&)) {
  AwaitCount([&] { return std::ranges::count_if(broker.Status().applications(), holds); }, goal);
}

// Keeps each connection open, until the port is shut down.
void AcceptConnections(const test_support::LoopbackPort& port) {
  std::vector<test_support::Descriptor> connections;
  do {
    connections.emplace_back(accept4(port.socket().get(), nullptr, nullptr, SOCK_CLOEXEC));
  } while (connections.back().get() >= 0);
}

}  // namespace

Report Queued(uint64_t count) {
  MeasuredBroker broker;
  for (uint64_t i = 0; i < count; ++i) broker.Send();
  broker.AwaitSent();
  broker.CrashAndRestart();
  Require(broker.QueueStatus().messages() == count, "the restart changed the number of messages");
  const absl::Time start = absl::Now();
  Counter(broker).AwaitOthers(count);
  broker.report().Add("drained", count);
  broker.report().Add("drain_seconds", absl::ToDoubleSeconds(absl::Now() - start));
  return broker.Finish();
}

Report Delayed(uint64_t count) {
  MeasuredBroker broker;
  // Long enough for all to be still delayed after the restart, at 20,000 sends a second.
  const absl::Time due = absl::Now() + absl::Seconds(10) + (count * absl::Microseconds(50));
  for (uint64_t i = 0; i < count; ++i) broker.Send({.at = due});
  broker.AwaitSent();
  broker.CrashAndRestart();

  const Counter counter(broker);
  const absl::Time soon = absl::Now() + absl::Seconds(1);
  Must(broker.client().Send(MeasuredBroker::kQueue, "", {.key = Counter::kKey, .at = soon}));
  counter.AwaitWatched(1);
  Require(broker.QueueStatus().delayed() == count, "some messages were no longer delayed after the restart");
  broker.report().Add("due_in_a_second_late_ms",
                      absl::ToDoubleMilliseconds(counter.last_watched_at() - soon));

  absl::SleepFor(due - absl::Now());
  counter.AwaitOthers(count);
  broker.report().Add("drained", count);
  return broker.Finish();
}

Report Blocked(uint64_t count) {
  MeasuredBroker broker;
  std::optional<Counter> counter(std::in_place, broker);
  const MessageId blocker = Must(
      broker.client().Send(MeasuredBroker::kQueue, "", {.key = Counter::kKey, .headers = {{"stuck", ""}}}));
  uint64_t others = 0;
  for (uint64_t i = 0; i < count; ++i) {
    broker.Send({.key = Counter::kKey});
    if (i % kOneOtherKeyIn == 0) broker.Send({.key = absl::StrCat(++others)});
  }
  broker.AwaitSent();
  counter->AwaitOthers(others);
  Require(counter->watched() == 0, "a message passed the one that blocks its key");
  counter.reset();
  broker.CrashAndRestart();

  counter.emplace(broker);
  Must(broker.client().Request(MeasuredBroker::kQueue, "",
                               {.delivery = Delivery::kPersistent, .key = "another"}));
  Require(broker.QueueStatus().messages() == count + 1,
          "the number of messages behind the blocked key has changed");
  broker.report().Add("handled_on_other_keys", others + 1);

  Must(broker.client().Cancel(blocker));
  counter->AwaitWatched(count / kOneDrainedIn);
  counter.reset();
  const uint64_t purged = Purge(broker);
  broker.report().Add("drained", broker.QueueStatus().handled() - others - 1);
  broker.report().Add("purged", purged);
  return broker.Finish();
}

Report KeyedDrain(uint64_t keys, uint64_t count) {
  constexpr size_t kBytes = 4000;
  MeasuredBroker broker;
  for (uint64_t i = 0; i < count; ++i) broker.Send({.key = absl::StrCat(i % keys)}, kBytes);
  broker.AwaitSent();
  broker.AwaitStoreIdle();
  const uint64_t backlog_on_disk = broker.StoreBytes();
  const Usage before = broker.usage();
  broker.ResetPeakStoreBytes();

  const absl::Time start = absl::Now();
  {
    const Counter counter(broker);
    counter.AwaitOthers(count);
    broker.AwaitEmpty();
  }
  Report& report = broker.report();
  report.Add("drain_seconds", absl::ToDoubleSeconds(absl::Now() - start));
  broker.AwaitStoreIdle();

  const Usage after = broker.usage();
  const auto payloads = static_cast<double>(count * kBytes);
  report.Add("store_bytes_before_draining", backlog_on_disk);
  report.Add("store_bytes_after_draining", broker.StoreBytes());
  report.AddAtMost("peak_store_per_backlog",
                   static_cast<double>(after.peak_store_bytes) / static_cast<double>(backlog_on_disk), 1.2);
  report.AddAtMost("written_per_backlog",
                   static_cast<double>(after.written_bytes - before.written_bytes) / payloads, 1);
  return report;
}

Report RetryingKeys(uint64_t count) {
  MeasuredBroker broker;
  std::optional<Counter> counter(std::in_place, broker);
  for (uint64_t i = 0; i < count; ++i) broker.Send({.key = absl::StrCat(i), .headers = {{"stuck", ""}}});
  broker.AwaitSent();
  AwaitCount([&] { return broker.QueueStatus().retried(); }, count);
  broker.report().Add("healthy_seconds", HandleHealthyMessages(broker));

  counter.reset();
  broker.CrashAndRestart();
  counter.emplace(broker);
  broker.report().Add("healthy_seconds_after_restart", HandleHealthyMessages(broker));
  broker.AwaitStoreIdle();
  const admin::ApplicationStatus status = broker.QueueStatus();
  Require(status.messages() == count, "the number of retrying messages has changed");
  Require(status.retried() == 0, "the restart has made messages run before their time");
  CheckMemoryAndThreads(broker.usage(), broker.report());
  return broker.report();
}

Report Fairness(uint64_t count) {
  constexpr int kCalls = 20;
  constexpr double kMaxStartMs = 100;
  MeasuredBroker broker;
  for (uint64_t i = 0; i < count; ++i) broker.Send({.tenant = "big"});
  broker.AwaitSent();
  broker.CrashAndRestart();

  // Its handlers take a millisecond, so that the backlog lasts, and its buffer is full.
  std::atomic<int64_t> started_micros = 0;
  const Client worker = broker.Connect(MeasuredBroker::kQueue);
  Must(worker.OnMessage([&](Context&, const std::string& payload) {
    payload.empty() ? void(started_micros = absl::ToUnixMicros(absl::Now()))
                    : absl::SleepFor(absl::Milliseconds(1));
    return std::string();
  }));
  AwaitCount([&] { return broker.QueueStatus().handled(); }, std::min<uint64_t>(count / 100, 1000));
  const auto slowest_start_ms = [&](CallOptions options) {
    options.delivery = Delivery::kPersistent;
    absl::Duration slowest;
    for (int i = 0; i < kCalls; ++i) {
      const absl::Time sent = absl::Now();
      Must(broker.client().Request(MeasuredBroker::kQueue, "", options));
      slowest = std::max(slowest, absl::FromUnixMicros(started_micros) - sent);
    }
    return absl::ToDoubleMilliseconds(slowest);
  };
  Report& report = broker.report();
  report.AddAtMost("other_tenant_start_ms", slowest_start_ms({.tenant = "small"}), kMaxStartMs);
  report.AddAtMost("urgent_start_ms", slowest_start_ms({.priority = Priority::kUrgent, .tenant = "big"}),
                   kMaxStartMs);
  const uint64_t left = broker.QueueStatus().messages();
  Require(left > 0, "the backlog ran out during the measurement");
  report.Add("backlog_left", left);
  worker.Close(absl::ZeroDuration()).IgnoreError();
  return report;
}

Report ManyTenants(uint64_t count) {
  constexpr uint64_t kMessagesEach = 3;
  MeasuredBroker broker(
      absl::StrCat("[[application]]\nname = '", MeasuredBroker::kQueue, "'\nrate_per_tenant = '1/h'\n"));
  for (uint64_t i = 0; i < kMessagesEach * count; ++i)
    broker.Send({.tenant = absl::StrCat("tenant-", i % count)});
  broker.AwaitSent();
  broker.CrashAndRestart();

  const absl::Time start = absl::Now();
  const Counter counter(broker);
  counter.AwaitOthers(count);
  broker.report().Add("one_of_each_seconds", absl::ToDoubleSeconds(absl::Now() - start));
  broker.report().Add("healthy_seconds", HandleHealthyMessages(broker));
  broker.AwaitStoreIdle();
  const admin::ApplicationStatus status = broker.QueueStatus();
  Require(status.tenants() == count && status.messages() == (kMessagesEach - 1) * count,
          "not every tenant has run exactly one message");
  CheckMemoryAndThreads(broker.usage(), broker.report());
  return broker.report();
}

Report IdleWebhooks(uint64_t count) {
  constexpr absl::Duration kIdleTime = absl::Seconds(10);
  const test_support::LoopbackPort port;
  port.Listen();
  const std::jthread server(AcceptConnections, std::cref(port));
  const absl::Cleanup stop_server = [&] { shutdown(port.socket().get(), SHUT_RDWR); };

  MeasuredBroker broker(ManyApplications(count, "endpoint = 'http://" + port.address() + "/'"));
  const auto is_up = [](const admin::ApplicationStatus& status) { return status.instances() == 1; };
  AwaitApplications(broker, count, is_up);
  absl::SleepFor(kIdleTime);
  AwaitApplications(broker, count, is_up);
  CheckMemoryAndThreads(broker.usage(), broker.report());
  return broker.report();
}

Report FanOut(uint64_t count) {
  constexpr size_t kBytes = 5'000'000;
  constexpr double kMaxPayloads = 20;
  MeasuredBroker broker(ManyApplications(count, "subscribe = ['news']"));
  const std::string payload = broker.RandomBytes(kBytes);
  const uint64_t idle = broker.usage().peak_resident_bytes;
  const auto growth = [&] { return static_cast<double>(broker.usage().peak_resident_bytes - idle) / kBytes; };
  Report& report = broker.report();

  Must(broker.client().Publish("news", payload));
  AwaitApplications(broker, count,
                    [](const admin::ApplicationStatus& status) { return status.messages() == 1; });
  broker.AwaitStoreIdle();
  report.AddAtMost("memory_per_payload_stored", growth(), kMaxPayloads);

  std::atomic<uint64_t> intact = 0;
  std::vector<Client> subscribers;
  subscribers.reserve(count);
  for (uint64_t i = 0; i < count; ++i) subscribers.push_back(broker.Connect(ApplicationName(i)));
  for (const Client& subscriber : subscribers) {
    Must(subscriber.OnMessage([&](Context&, const std::string& event) {
      if (event == payload) ++intact;
      return std::string();
    }));
  }
  AwaitApplications(broker, count,
                    [](const admin::ApplicationStatus& status) { return status.handled() == 1; });
  Require(intact == count, "a subscriber has got a damaged event, or a repeat");
  report.AddAtMost("memory_per_payload_delivered", growth(), kMaxPayloads);
  report.Add("peak_resident_bytes", broker.usage().peak_resident_bytes);
  return report;
}

}  // namespace waybill::bench
