#include "broker/core/calls/aftermath.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "waybill/builtin.pb.h"

namespace waybill::core {
namespace {

constexpr std::string_view kFaultMethod = "waybill.Faults/OnFault";

// W3C trace context, so that a trace goes on through a call that the broker makes.
void InheritTrace(const wire::Message& cause, wire::Message& call) {
  for (const wire::Header& header : cause.headers()) {
    if (header.name() == "traceparent" || header.name() == "tracestate") *call.add_headers() = header;
  }
}

}  // namespace

admin::MessageReport ReportOf(storage::Stored stored, std::string_view queue, const std::string& node) {
  admin::MessageReport report;
  *report.mutable_message() = std::move(*stored.mutable_message());
  report.set_application(std::string(queue));
  report.set_node(node);
  report.set_state(stored.fate());
  report.set_ended_at_ms(stored.ended_at_ms());
  report.set_attempts(stored.attempts());
  if (stored.has_last_error()) *report.mutable_last_error() = stored.last_error();
  report.set_reason(stored.reason());
  report.set_next_node(stored.next_node());
  return report;
}

void Aftermath::OnEnded(const Queue& queue, storage::Stored& stored, std::string reply) {
  if (stored.message().carries_result()) return;
  // A dead letter's caller has had its answer. A message that goes on will give its own, if it has one.
  const bool goes_on = stored.fate() == admin::MessageReport::FORWARDED &&
                       (HasListener(stored.message()) || stored.next_node().empty());
  if (stored.fate() != admin::MessageReport::DROPPED && !goes_on) Answer(stored, std::move(reply));
  stored.clear_reply_metadata();
  history_.Add(queue.name(), stored);
}

void Aftermath::OnBuried(const Queue& queue, const storage::Stored& letter) {
  Answer(letter, {});
  // A fault about a fault could go round for ever.
  if (!queue.rules().faults.empty() && letter.message().method() != kFaultMethod) ReportFault(queue, letter);
}

void Aftermath::OnRevived(const storage::Stored& letter) {
  if (letter.message().interest() != wire::ONE_WAY) results_.NoteUnderWay(letter.message());
}

void Aftermath::Answer(const storage::Stored& stored, std::string reply) {
  const wire::Message& message = stored.message();
  if (!HasListener(message) && !results_.IsAwaited(message.id())) return;
  wire::Result result = ResultOf(stored);
  if (!reply.empty()) result.set_payload(std::move(reply));
  if (stored.has_reply_metadata()) *result.mutable_metadata() = stored.reply_metadata();
  if (message.has_continuation()) Continue(message, result);
  const bool keep = message.interest() != wire::ONE_WAY;
  if (!keep || message.id().node() == commons_.settings.node)
    return results_.Publish(std::move(result), keep);

  wire::Message homeward =
      mailbag_.Compose(absl::StrCat(wire::kBrokerName, "@", message.id().node()), message);
  homeward.set_routed(true);
  homeward.set_carries_result(true);
  homeward.set_payload(result.SerializeAsString());
  mailbag_.Add(std::move(homeward));
}

void Aftermath::Continue(const wire::Message& request, const wire::Result& result) {
  wire::Message call = mailbag_.Compose(absl::StrCat(request.source(), "@", request.id().node()), request);
  call.set_routed(true);
  call.set_method(request.continuation().method());
  call.set_key(request.continuation().key());
  call.set_payload(result.payload());
  *call.mutable_request_status() = result.error();
  InheritTrace(request, call);
  mailbag_.Add(std::move(call));
}

void Aftermath::ReportFault(const Queue& queue, const storage::Stored& letter) {
  Fault fault;
  fault.set_id(wire::IdText(letter.message().id()));
  *fault.mutable_letter() = ReportOf(letter, queue.name(), commons_.settings.node);
  fault.mutable_letter()->set_state(admin::MessageReport::DEAD);
  wire::Message event = mailbag_.Compose(queue.rules().faults, letter.message());
  event.set_method(std::string(kFaultMethod));
  event.set_payload(fault.SerializeAsString());
  InheritTrace(letter.message(), event);
  mailbag_.Add(std::move(event));
}

}  // namespace waybill::core
