#include "broker/core/application/call_telemetry.h"

#include <algorithm>

#include "broker/core/telemetry/describe.h"
#include "broker/core/telemetry/message_times.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// Keeps sums far from overflow, whatever an instance reports.
constexpr uint64_t kMaxRunMicros = uint64_t{30} * 24 * 3600 * 1'000'000;

// The other codes are a handler's answer about the request, such as NOT_FOUND, and are the caller's business.
bool IsServerFault(absl::StatusCode code) {
  using enum absl::StatusCode;
  return code == kUnknown || code == kDeadlineExceeded || code == kResourceExhausted ||
         code == kUnimplemented || code == kInternal || code == kUnavailable || code == kDataLoss;
}

uint64_t MicrosBetween(Millis since, int64_t until_us) {
  return std::max<int64_t>(0, until_us - ToMicros(since));
}

const std::string& DescriptionOf(const Instance* instance) {
  static const std::string none;
  return instance == nullptr ? none : instance->description;
}

}  // namespace

// An instance buffers deliveries, so only it knows how long the handler ran. Without its word, the run counts
// from the delivery.
CallTelemetry::Run CallTelemetry::RunOf(const DeliveryRecord& record, absl::StatusCode code, bool ran,
                                        uint64_t run_us) const {
  const int64_t now_us = now_.wall * 1000;
  if (!ran) return {code, false, now_us, now_us};
  const int64_t delivered_us = std::min(record.at * 1000, now_us);
  if (run_us == 0) return {code, true, delivered_us, now_us};
  const auto took = static_cast<int64_t>(std::min(run_us, kMaxRunMicros));
  const int64_t start_us = std::max(delivered_us, now_us - took);
  return {code, true, start_us, start_us + took};
}

CallTelemetry::Run CallTelemetry::RunOf(const DeliveryRecord& record, const wire::Outcome& outcome) const {
  if (outcome.verdict() == wire::Outcome::DONE)
    return RunOf(record, absl::StatusCode::kOk, /*ran=*/true, outcome.run_us());
  return RunOf(record, ErrorCode(outcome.error()), outcome.error().progress() != wire::DID_NOT_RUN,
               outcome.run_us());
}

MethodCounters& CallTelemetry::Count(MethodTable& table, const std::string& method, const Run& run) {
  const bool is_offered =
      run.code != absl::StatusCode::kUnimplemented && (run.ran || instances_.AnyWith(method) != nullptr);
  MethodCounters& counters = table.For(method, is_offered);
  counters.Count(run.code);
  if (run.ran) counters.handled.Add(run.end_us - run.start_us);
  return counters;
}

void CallTelemetry::RecordQueued(const Instance* instance, Entry& entry, const Run& run) {
  MethodCounters& counters = Count(queued_, entry.envelope().method(), run);
  if (entry.state.attempts() == 0 && !entry.wait_counted) {
    entry.wait_counted = true;
    const Millis since = entry.state.redriven() ? entry.state.waiting_since_ms() : 0;
    counters.waited.Add(MicrosBetween(since != 0 ? since : DueAt(entry.envelope()), run.start_us));
  }
  if (entry.delivery.span != 0) TraceQueued(instance, entry, run);
}

void CallTelemetry::TraceQueued(const Instance* instance, Entry& entry, const Run& run) {
  if (!telemetry_.tracer.enabled()) return;
  telemetry_.tracer.OnAttempt(application_, entry.envelope(), entry.state.waiting_since_ms(),
                              {entry.delivery.span, entry.state.attempts() + 1, run.start_us, run.end_us,
                               run.code, DescriptionOf(instance)});
  if (run.code != absl::StatusCode::kOk) entry.state.set_waiting_since_ms(now_.wall);
}

void CallTelemetry::OnOutcome(const Instance& instance, const DeliveryBatch& batch,
                              const wire::Outcome& outcome) {
  // Neither is an attempt. An endpoint that is down and a message that is held have log lines of their own.
  if (outcome.verdict() == wire::Outcome::UNREACHED ||
      (outcome.verdict() == wire::Outcome::RETRY && outcome.hold()))
    return;
  const Run run = RunOf(batch[0]->delivery, outcome);
  const bool is_logged = run.code != absl::StatusCode::kOk &&
                         (outcome.verdict() == wire::Outcome::RETRY || IsServerFault(run.code));
  for (Entry* entry : batch) {
    RecordQueued(&instance, *entry, run);
    if (is_logged) telemetry_.log.OnFailure(application_, entry->envelope(), outcome.error());
  }
}

void CallTelemetry::OnFailure(const Instance* instance, Entry& entry, const wire::Status& error) {
  if (instance == nullptr) {
    records::EncodedMessage undelivered = entry.content;
    OnDeliver(entry.delivery, undelivered);
  }
  RecordQueued(instance, entry, RunOf(entry.delivery, ErrorCode(error), /*ran=*/instance != nullptr));
  telemetry_.log.OnFailure(application_, entry.envelope(), error);
}

void CallTelemetry::RecordDirect(const Instance* instance, const wire::Message& call,
                                 const DeliveryRecord& record, const Run& run) {
  MethodCounters& counters = Count(direct_, call.method(), run);
  if (run.ran) counters.waited.Add(MicrosBetween(ArrivedAt(call), run.start_us));
  if (record.span == 0 || !telemetry_.tracer.enabled()) return;
  telemetry_.tracer.OnAttempt(application_, call, /*waiting_since=*/0,
                              {record.span, 1, run.start_us, run.end_us, run.code, DescriptionOf(instance)});
}

void CallTelemetry::OnDirectOutcome(const Instance* instance, const wire::Message& call,
                                    const DeliveryRecord& record, const wire::Outcome& outcome) {
  const Run run = RunOf(record, outcome);
  RecordDirect(instance, call, record, run);
  if (IsServerFault(run.code)) telemetry_.log.OnFailure(application_, call, outcome.error());
}

void CallTelemetry::OnDirectFailure(const Instance* instance, const wire::Message& call,
                                    const DeliveryRecord& record, const absl::Status& why) {
  RecordDirect(instance, call, record, RunOf(record, why.code(), /*ran=*/instance != nullptr));
  if (IsServerFault(why.code()))
    telemetry_.log.OnFailure(application_, call, wire::Encode(why, wire::MAY_HAVE_RUN));
}

void CallTelemetry::OnInstanceLost(const Instance& instance, const absl::Status& why) {
  ++lost_instances_;
  size_t held = instance.direct_calls;
  for (const auto& [token, batch] : instance.held) held += batch.size();
  telemetry_.log.OnInstanceLost(application_, instance.description, held, why);
}

// Its handler may have started, and made spans of its own that need this parent.
void CallTelemetry::OnInterrupted(const Instance& instance, const DeliveryBatch& batch) {
  for (Entry* entry : batch) {
    if (entry->delivery.span != 0)
      TraceQueued(&instance, *entry, RunOf(entry->delivery, absl::StatusCode::kAborted, /*ran=*/true));
  }
}

void CallTelemetry::DescribeMethods(admin::ApplicationStatus& status) const {
  queued_.Describe(/*direct=*/false, status);
  direct_.Describe(/*direct=*/true, status);
}

}  // namespace waybill::core
