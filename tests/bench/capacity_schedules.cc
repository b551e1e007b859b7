#include <future>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/bench/capacity_rows.h"
#include "tests/bench/counter.h"
#include "tests/bench/measured_broker.h"
#include "waybill/schedules.h"

namespace waybill::bench {
namespace {

// Each request waits for an fsync, so many are made at once.
void AddSchedules(const MeasuredBroker& broker, uint64_t count) {
  constexpr uint64_t kThreads = 64;
  const Schedules schedules(broker.client());
  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (uint64_t first = 0; first < kThreads; ++first) {
    threads.push_back(std::async(std::launch::async, [&, first] {
      for (uint64_t i = first; i < count; i += kThreads) {
        Must(schedules.Add(absl::StrCat("customer-", i), MeasuredBroker::kQueue, std::string(64, 'x'),
                           {.cron = "* * * * *", .zone = i % 2 == 0 ? "Europe/Berlin" : "America/New_York"}));
      }
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

Report ManySchedules(uint64_t count) {
  constexpr double kMaxScheduleResidentBytes = 200e6;
  // As many as a schedule remembers. A small trial does not wait for all of them.
  const uint64_t rounds = count >= 10'000 ? 5 : 1;
  MeasuredBroker broker;
  const Counter counter(broker);
  AddSchedules(broker, count);
  // Each round comes a minute after the last, and AwaitCount() gives up without progress.
  const absl::Time deadline = absl::Now() + absl::Minutes(rounds + 10);
  while (broker.Status().schedules().counts().started() < rounds * count) {
    Require(absl::Now() < deadline, "the schedules have not fired");
    absl::SleepFor(absl::Seconds(1));
  }
  counter.AwaitOthers(rounds * count);
  broker.report().Add("runs", rounds * count);
  broker.CrashAndRestart();
  Require(Must(Schedules(broker.client()).List()).size() == count, "schedules were lost in the restart");
  broker.report().AddBelow("peak_resident_bytes", broker.usage().peak_resident_bytes,
                           kMaxScheduleResidentBytes);
  return broker.report();
}

}  // namespace waybill::bench
