#include "broker/core/calls/completion_handler.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/run_methods.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"
#include "waybill/builtin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

constexpr std::string_view kFaultMethod = "waybill.Faults/OnFault";

// W3C trace context, so that a trace goes on through a call that the broker makes.
void InheritTrace(const wire::Message& cause, wire::Message& call) {
  for (const wire::Header& header : cause.headers()) {
    if (header.name() == "traceparent" || header.name() == "tracestate") *call.add_headers() = header;
  }
}

bool WasRemoved(const Entry& entry) {
  const FinalState state = entry.state.final_state();
  return state == admin::MessageReport::CANCELLED || state == admin::MessageReport::PURGED;
}

}  // namespace

admin::MessageReport ReportOf(const records::QueuedMessage& message, std::string_view queue,
                              const std::string& node, bool with_payload) {
  const storage::StoredMessage& state = message.state;
  admin::MessageReport report;
  // No schema describes the payload of a run's own message, so its sensitive fields could not be masked.
  *report.mutable_message() =
      with_payload && !IsForRun(message.envelope()) ? message.content.ToMessage() : message.envelope();
  report.set_application(std::string(queue));
  report.set_node(node);
  report.set_state(state.final_state());
  report.set_ended_at_ms(state.ended_at_ms());
  report.set_attempts(state.attempts());
  if (state.has_last_error()) *report.mutable_last_error() = state.last_error();
  report.set_reason(state.reason());
  report.set_next_node(state.next_node());
  if (state.has_replaced_by()) *report.mutable_replaced_by() = state.replaced_by();
  return report;
}

bool CompletionHandler::WouldBeUnseen(const wire::Message& envelope) const {
  return !envelope.has_continuation() && envelope.id().node() == deps_.settings.node &&
         !deps_.waiters.IsAwaited(envelope.id(), envelope.source());
}

void CompletionHandler::OnEnded(const Queue& queue, Entry& entry, std::string reply) {
  if (entry.envelope().carries_result()) return;
  if (entry.envelope().stores_replies()) deps_.replies.OnEnded(queue, entry);
  // A dead letter's caller has had its response. A message that goes on will give its own, if it has one.
  const bool was_dead = entry.placement.IsIn(records::Kind::kDead);
  if (Tracer& tracer = deps_.telemetry.tracer; tracer.enabled() && !was_dead && WasRemoved(entry))
    tracer.OnRemoved(queue.name(), entry);
  const bool goes_on = entry.state.final_state() == admin::MessageReport::FORWARDED &&
                       (ExpectsResponse(entry.envelope()) || entry.state.next_node().empty());
  if (!was_dead && !goes_on) Respond(entry, std::move(reply));
  if (entry.state.final_state() == admin::MessageReport::FAILED) entry.state.clear_reason();
  deps_.history.Add(queue.name(), entry);
}

void CompletionHandler::OnDeadLetter(const Queue& queue, const Entry& letter) {
  if (letter.envelope().stores_replies()) deps_.replies.OnDeadLetter(queue, letter);
  Respond(letter, {});
  if (deps_.telemetry.tracer.enabled()) deps_.telemetry.tracer.OnDeadLetter(queue.name(), letter);
  if (letter.state.reason() == admin::MessageReport::UNSEEN) {
    return unseen_log_.Warn(
        absl::StrCat("call ", wire::IdText(letter.envelope().id()), " to \"", queue.name(),
                     "\" has failed, and is an unseen dead letter until its result is fetched: ",
                     wire::Quoted(letter.state.last_error().message())));
  }
  deps_.telemetry.log.OnDeadLetter(queue.name(), letter);
  // A fault about a fault could go round for ever.
  if (!queue.rules().faults.empty() && letter.envelope().method() != kFaultMethod) ReportFault(queue, letter);
}

void CompletionHandler::OnRedriven(const Entry& letter) {
  if (letter.envelope().stores_replies()) deps_.replies.Reopen(letter.envelope().id());
  if (letter.envelope().interest() == wire::ONE_WAY) return;
  deps_.results.MarkPending(letter.envelope(), std::string(Address(letter.envelope().destination()).node()));
}

void CompletionHandler::Respond(const Entry& entry, std::string reply) {
  const wire::Message& envelope = entry.envelope();
  if (!ExpectsResponse(envelope) && !deps_.waiters.IsAwaitedByAnyone(envelope.id())) return;
  wire::Result result = ResultOf(entry);
  if (entry.never_ran && entry.state.final_state() == admin::MessageReport::FAILED)
    result.mutable_error()->set_progress(wire::DID_NOT_RUN);
  if (!reply.empty()) result.set_payload(std::move(reply));
  if (entry.reply_metadata) *result.mutable_metadata() = *entry.reply_metadata;
  if (envelope.has_continuation()) Continue(envelope, result);
  const bool keep = envelope.interest() != wire::ONE_WAY;
  if (keep && !result.payload().empty() && !envelope.method().empty()) {
    const std::string_view destination = envelope.destination();
    result.set_reply_of(ReplyDigest(destination.substr(0, destination.find('@')), envelope.method()));
  }
  if (keep && envelope.id().node() != deps_.settings.node) return SendToOrigin(entry, std::move(result));
  // A transient call promises nothing on disk, unless its handler has stored or sent something.
  const bool is_transient = !entry.is_stored() &&
                            entry.state.final_state() == admin::MessageReport::HANDLED &&
                            !envelope.has_continuation();
  const bool fetched =
      deps_.waiters.Publish(result, is_transient ? entry.needed_commit : ResultWaiters::kAfterEveryWrite);
  if (!keep) return;
  const std::string node(Address(envelope.destination()).node());
  deps_.results.Keep(std::move(result), {.responder = node.empty() ? deps_.settings.node : node,
                                         .fetched = fetched,
                                         .unseen = entry.state.reason() == admin::MessageReport::UNSEEN});
}

void CompletionHandler::SendToOrigin(const Entry& entry, wire::Result&& result) {
  const wire::Message& request = entry.envelope();
  if (entry.state.final_state() == admin::MessageReport::FAILED && !request.has_continuation()) {
    *result.mutable_failed_request() = entry.content.ToMessage();
    result.set_attempts(entry.state.attempts());
  }
  wire::Message response =
      deps_.pending_sends.Compose(absl::StrCat(wire::kBrokerName, "@", request.id().node()), request);
  response.set_routed(true);
  response.set_carries_result(true);
  if (deps_.telemetry.tracer.enabled()) InheritTrace(request, response);
  response.set_payload(result.SerializeAsString());
  deps_.pending_sends.Add(std::move(response));
}

void CompletionHandler::Continue(const wire::Message& request, const wire::Result& result) {
  wire::Message call =
      deps_.pending_sends.Compose(absl::StrCat(request.source(), "@", request.id().node()), request);
  call.set_routed(true);
  call.set_method(request.continuation().method());
  call.set_key(request.continuation().key());
  call.set_priority(request.continuation().priority());
  call.set_tenant(request.continuation().tenant());
  call.set_tenant_weight(request.continuation().tenant_weight());
  call.set_payload(result.payload());
  *call.mutable_request_status() = result.error();
  InheritTrace(request, call);
  deps_.pending_sends.Add(std::move(call));
}

void CompletionHandler::ReportFault(const Queue& queue, const Entry& letter) {
  Fault fault;
  fault.set_id(wire::IdText(letter.envelope().id()));
  *fault.mutable_letter() = ReportOf(letter, queue.name(), deps_.settings.node, /*with_payload=*/true);
  fault.mutable_letter()->set_state(admin::MessageReport::DEAD);
  wire::Message event = deps_.pending_sends.Compose(queue.rules().faults, letter.envelope());
  event.set_method(std::string(kFaultMethod));
  event.set_payload(fault.SerializeAsString());
  InheritTrace(letter.envelope(), event);
  deps_.pending_sends.Add(std::move(event));
}

}  // namespace waybill::core
