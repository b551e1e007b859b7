#include "broker/core/calls/aftermath.h"

#include <utility>

#include "rpc/wire/ids.h"
#include "waybill/builtin.pb.h"

namespace waybill::core {
namespace {

constexpr std::string_view kFaultMethod = "waybill.Faults/OnFault";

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
  return report;
}

void Aftermath::OnEnded(const Queue& queue, storage::Stored& stored, std::string reply) {
  // A dead letter's caller has had its answer.
  if (stored.fate() != admin::MessageReport::DROPPED) Answer(stored, std::move(reply));
  history_.Add(queue.name(), stored);
}

void Aftermath::OnBuried(const Queue& queue, const storage::Stored& letter) {
  Answer(letter, {});
  // A fault about a fault could go round for ever.
  if (!queue.rules().faults.empty() && letter.message().method() != kFaultMethod) ReportFault(queue, letter);
}

void Aftermath::OnRevived(const storage::Stored& letter) {
  if (letter.message().interest() != wire::ONE_WAY) results_.Retract(letter.message().id());
}

void Aftermath::Answer(const storage::Stored& stored, std::string reply) {
  const bool keep = stored.message().interest() != wire::ONE_WAY;
  if (!keep && !results_.IsAwaited(stored.message().id())) return;
  wire::Result result = ResultOf(stored);
  if (!reply.empty()) result.set_payload(std::move(reply));
  results_.Publish(std::move(result), keep);
}

void Aftermath::ReportFault(const Queue& queue, const storage::Stored& letter) {
  Fault fault;
  fault.set_id(wire::IdText(letter.message().id()));
  *fault.mutable_letter() = ReportOf(letter, queue.name(), commons_.settings.node);
  fault.mutable_letter()->set_state(admin::MessageReport::DEAD);
  wire::Message event = mailbag_.Compose(queue.rules().faults, letter.message());
  event.set_method(std::string(kFaultMethod));
  event.set_payload(fault.SerializeAsString());
  mailbag_.Add(std::move(event));
}

}  // namespace waybill::core
