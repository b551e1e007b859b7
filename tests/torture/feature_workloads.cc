#include "tests/torture/feature_workloads.h"

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "waybill/schedules.h"

namespace torture {
namespace {

constexpr int kFlowSteps = 5;

absl::StatusOr<Page> RunFlow(const Driver& driver, const std::string& page, int last_number) {
  Plan plan;
  plan.set_page(page);
  plan.set_count(kFlowSteps);
  plan.set_sleep_until_ms(absl::ToUnixMillis(absl::Now() + absl::Seconds(2)));
  const waybill::MessageId id = driver.Send("Flows@b", FlowMethods::kFill, plan);
  driver.Send("Flows@b", FlowMethods::kFinish, EntryOf(page, last_number));
  return driver.client().Attach<Page>(id).Result(kStuckAfter);
}

size_t CountRuns(const waybill::Schedules& schedules, const std::string& name) {
  absl::StatusOr<admin::ScheduleStatus> schedule;
  RetryUntilOk("reading a schedule", [&] { return (schedule = schedules.Get(name)).status(); });
  return schedule->counts().started();
}

// Appends replies until there are `count`, or the stream ends.
void ReadNumbers(const waybill::ReplyStream<Entry>& stream, size_t count, Numbers& numbers) {
  while (numbers.size() < count) {
    const std::optional<Entry> entry = stream.Read();
    if (!entry) return;
    numbers.push_back(entry->number());
  }
}

// Moves a random partition of Spread to another node, and runs `meanwhile` once that has begun.
void MoveAPartition(const Driver& driver, const std::function<void()>& meanwhile) {
  const waybill::Admin manager(driver.client());
  absl::StatusOr<admin::PartitionMap> map;
  RetryUntilOk("a map of partitions", [&] {
    map = manager.ListPartitions("Spread");
    return map.ok() ? OkIf(map->partitions_size() > 0) : map.status();
  });
  absl::BitGen random;
  const int partition = absl::Uniform(random, 0, map->partitions_size());
  std::vector<std::string> others{"a", "c", "d"};
  std::erase(others, map->partitions(partition).owner());
  const std::string to = others[absl::Uniform<size_t>(random, 0, others.size())];

  RetryUntilOk("starting a move", [&] { return manager.MovePartition("Spread", partition, to).status(); });
  meanwhile();
  RetryUntilOk("a move", [&] {
    map = manager.ListPartitions("Spread");
    if (!map.ok()) return map.status();
    const admin::PartitionMap::Partition& moved = map->partitions(partition);
    return moved.owner() == to && moved.moving_to().empty() ? absl::OkStatus()
                                                            : absl::UnavailableError(map->ShortDebugString());
  });
}

}  // namespace

size_t Workflows(const Driver& driver, const std::string& page) {
  const absl::StatusOr<Page> filled = RunFlow(driver, page, kFlowSteps);
  Require(filled.ok(), "a run has failed: " + filled.status().ToString());
  const size_t steps = ExpectSame({filled->numbers().begin(), filled->numbers().end()}, UpTo(kFlowSteps + 1));

  const std::string undone_page = page + " undone";
  const absl::Status failed = RunFlow(driver, undone_page, -1).status();
  Require(absl::IsOutOfRange(failed), "a run that must fail has ended with " + failed.ToString());
  Numbers expected = UpTo(kFlowSteps);
  expected.insert(expected.end(), {-1, -2});
  return steps + ExpectSame(driver.CloseWhenComplete("Ledger@c", undone_page, expected.size()), expected);
}

size_t ScheduledCalls(const Driver& driver, const std::string& page) {
  constexpr size_t kLeastRuns = 5;
  const std::string name = absl::StrCat("schedule-", page.substr(page.rfind(' ') + 1));
  const waybill::Schedules schedules(driver.client());
  RetryUntilOk("adding a schedule", [&] {
    return schedules.Add(name, "Ledger@c", LedgerMethods::kAdd, EntryOf(page, 1),
                         {.every = absl::Milliseconds(200),
                          .overlap = admin::ScheduleSettings::QUEUE,
                          .catch_up = admin::ScheduleSettings::ALL,
                          .from = "Driver"});
  });
  RetryUntilOk("a schedule that does not fire",
               [&] { return OkIf(CountRuns(schedules, name) >= kLeastRuns); });
  RetryUntilOk("pausing a schedule", [&] { return schedules.Pause(name); });
  const size_t runs = CountRuns(schedules, name);
  const Numbers found = driver.Request("Ledger@c", LedgerMethods::kClose, page);
  RetryUntilOk("removing a schedule", [&] {
    // The answer to an attempt that succeeded may have been lost.
    const absl::Status removed = schedules.Remove(name);
    return absl::IsNotFound(removed) ? absl::OkStatus() : removed;
  });
  return ExpectSame(found, Numbers(runs, 1));
}

size_t LimitsAndPriorities(const Driver& driver, const std::string& page) {
  using waybill::Priority;
  constexpr std::array kPriorities{Priority::kLow, Priority::kNormal, Priority::kHigh, Priority::kUrgent};
  constexpr int kCalls = 2 * Cluster::kLimitedRate;
  // Each restart of the broker lets one call start early.
  constexpr absl::Duration kLeastTime = absl::Milliseconds(1800);
  const absl::Time start = absl::Now();
  for (const int number : UpTo(kCalls)) {
    driver.Send("Limited@c", LedgerMethods::kAddOrThrottle, EntryOf(page, number),
                {.priority = kPriorities[number % kPriorities.size()], .tenant = absl::StrCat(number % 3)});
  }
  const Numbers found = driver.Request("Limited@c", LedgerMethods::kClose, page);
  Require(absl::Now() - start >= kLeastTime, "calls have started faster than their rate");
  return ExpectSame(found, UpTo(kCalls));
}

size_t DurableStreams(const Driver& driver, const std::string& page) {
  constexpr int kReplies = 40;
  const waybill::MessageId id = driver.Send("Ledger@c", LedgerMethods::kList, EntryOf(page, kReplies));
  Numbers found;
  ReadNumbers(driver.client().AttachStream<Entry>(id, 0, kStuckAfter), kReplies / 2, found);
  const waybill::ReplyStream<Entry> rest = driver.client().AttachStream<Entry>(id, found.size(), kStuckAfter);
  ReadNumbers(rest, kReplies + 1, found);
  const absl::Status ended = rest.Finish();
  Require(ended.ok(), "a durable stream has ended with " + ended.ToString());
  return ExpectSame(found, UpTo(kReplies));
}

size_t MovingPartitions(const Driver& driver, const std::string& page) {
  constexpr int kKeys = 8;
  constexpr int kCallsInRound = 3;
  int sent = 0;
  const auto send_round = [&] {
    for (const int end = sent + kCallsInRound; sent < end; ++sent) {
      for (const int key : UpTo(kKeys))
        driver.Send("Spread", LedgerMethods::kAdd, EntryOf(absl::StrCat(page, "/", key), sent));
    }
  };
  send_round();
  MoveAPartition(driver, send_round);
  send_round();
  size_t checked = 0;
  for (const int key : UpTo(kKeys))
    checked +=
        ExpectSame(driver.Request("Spread", LedgerMethods::kClose, absl::StrCat(page, "/", key)), UpTo(sent));
  return checked;
}

}  // namespace torture
