// The rows of the capacity benchmark that are about an operator's work in an incident.

#include <array>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/bench/capacity_rows.h"
#include "tests/bench/measured_broker.h"

namespace waybill::bench {
namespace {

double SecondsSince(absl::Time start) { return absl::ToDoubleSeconds(absl::Now() - start); }

}  // namespace

Report DeadLetters(uint64_t count) {
  constexpr double kMaxRetrySeconds = 10;
  // Two letters in three have the cause that is retried.
  constexpr std::array kCauses{"no address for parcel ", "the depot is closed for parcel ",
                               "the depot is closed for parcel "};
  const uint64_t letters = count + ((count + 1) / 2);
  MeasuredBroker broker;
  std::atomic<bool> is_fixed = false;
  std::atomic<uint64_t> failures = 0;
  const Client worker = broker.Connect(MeasuredBroker::kQueue);
  Must(worker.OnMessage([&](Context&, const std::string&) -> absl::StatusOr<std::string> {
    if (is_fixed) return "";
    const uint64_t number = failures++;
    return absl::FailedPreconditionError(absl::StrCat(kCauses.at(number % kCauses.size()), number));
  }));
  for (uint64_t i = 0; i < letters; ++i) broker.Send();
  broker.AwaitSent();
  AwaitCount([&] { return broker.QueueStatus().dead(); }, letters);
  is_fixed = true;

  const Admin admin(broker.client());
  Report& report = broker.report();
  absl::Time start = absl::Now();
  Require(Must(admin.SummarizeDeadLetters()).size() == 2, "the summary does not show the two causes");
  report.Add("summary_seconds", SecondsSince(start));

  admin::Selection selection;
  selection.set_error("depot is closed");
  start = absl::Now();
  Require(Must(admin.RetryDeadLetters(selection)) == count,
          "the filter has selected another number of letters");
  report.AddAtMost("retry_seconds", SecondsSince(start), kMaxRetrySeconds);
  AwaitCount([&] { return broker.QueueStatus().handled(); }, count);
  report.Add("seconds_until_handled", SecondsSince(start));

  start = absl::Now();
  selection.set_error("no address");
  Require(Must(admin.DropDeadLetters(selection)) == letters - count,
          "the other cause's letters were not all left");
  report.Add("drop_seconds", SecondsSince(start));
  report.Add("peak_resident_bytes", broker.usage().peak_resident_bytes);
  return report;
}

Report FindByKey(uint64_t count) {
  MeasuredBroker broker;
  for (uint64_t i = 0; i < count; ++i) broker.Send({.key = absl::StrCat("order-", i)});
  broker.AwaitSent();
  broker.CrashAndRestart();

  const Admin admin(broker.client());
  admin::Request request;
  request.mutable_find()->set_key(absl::StrCat("order-", count - 1));
  absl::Time start = absl::Now();
  Require(Must(admin.AskAll(request)).messages_size() == 1,
          "the search has not found exactly the one message");
  broker.report().Add("find_seconds", SecondsSince(start));

  // No index serves a search by time alone.
  request.mutable_find()->Clear();
  request.mutable_find()->set_accepted_until_ms(1);
  start = absl::Now();
  Require(Must(admin.AskAll(request)).messages().empty(), "the search has found a message from 1970");
  broker.report().Add("full_scan_seconds", SecondsSince(start));
  return broker.report();
}

}  // namespace waybill::bench
