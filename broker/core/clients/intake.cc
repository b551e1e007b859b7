#include "broker/core/clients/intake.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/core/common/origin_fields.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

wire::Id IdAt(const std::string& node, uint64_t stream, uint64_t sequence) {
  wire::Id id;
  id.set_node(node);
  id.set_stream(stream);
  id.set_number(sequence);
  return id;
}

}  // namespace

void Intake::SetOriginOf(wire::Message& message, const Session& session, wire::Rule rule) const {
  SetOrigin(message, deps_.settings, deps_.now.wall, session.record.application(), rule);
  // Only a handler's sends take part in undos.
  message.clear_undoable();
  message.clear_undo();
  message.clear_routed_to();
}

absl::Status Intake::OnBatch(const std::shared_ptr<Session>& session, wire::Batch& batch) {
  if (batch.rule() != wire::PERSISTENT && batch.rule() != wire::TRANSIENT) {
    return absl::InvalidArgumentError("a batch must be persistent or transient");
  }
  if (absl::Status valid = Address(batch.destination()).Check(); !valid.ok()) return valid;
  const uint64_t stream = session->StreamFor(batch.lane());
  if (session->lanes.size() >= wire::kMaxLanes && !session->lanes.contains(stream)) {
    return absl::InvalidArgumentError("the client sends to more than 65,536 destinations");
  }
  Session::Lane& lane = session->lanes[stream];
  const ConnectionId from = session->connection;
  if (lane.waiting_batches == 0 && !Idempotency::IsNeededFor(batch)) {
    Idempotency::Found none;
    return Take(*session, from, batch, none);
  }

  ++lane.waiting_batches;
  auto waiting = std::make_shared<wire::Batch>(std::move(batch));
  deps_.idempotency.LookUp(session, session->record.application(), *waiting,
                           [this, &lane, from, waiting, &owner = *session](Idempotency::Found& found) {
                             --lane.waiting_batches;
                             if (const absl::Status taken = Take(owner, from, *waiting, found); !taken.ok()) {
                               deps_.effects.Disconnect(from, taken);
                             }
                           });
  return absl::OkStatus();
}

absl::Status Intake::Take(Session& session, ConnectionId from, wire::Batch& batch,
                          Idempotency::Found& found) {
  const uint64_t stream = session.StreamFor(batch.lane());
  Session::Lane& lane = session.lanes[stream];
  if (absl::Status in_order = lane.mark.Begin(batch); !in_order.ok()) return in_order;
  const bool listening = session.connection == from;
  deps_.router.TakeWarning();
  Router::BatchRoute route;
  bool stored_any = false;
  uint64_t sequence = batch.first_sequence();
  for (wire::Message& message : *batch.mutable_messages()) {
    const bool awaits = listening && message.interest() == wire::AWAIT_RESULT;
    const bool stored =
        !lane.mark.IsRepeat(sequence) && TakeNew(session, batch, message, lane.mark, found, route);
    stored_any |= stored;
    if (awaits && stored) {
      deps_.waiters.Expect(from, IdAt(deps_.settings.node, stream, sequence));
    } else if (awaits) {
      const wire::Exception* exception = lane.mark.ExceptionAt(sequence);
      if (exception == nullptr) deps_.waiters.Await(from, IdAt(deps_.settings.node, stream, sequence));
      if (exception != nullptr && exception->has_original())
        deps_.forwarder.Await(from, exception->original());
    }
    ++sequence;
  }
  // A mark that passed only refusals need not be saved: after a crash they are simply decided anew.
  if (stored_any && batch.rule() == wire::PERSISTENT) {
    deps_.effects.Put(records::MarkKey(session.incarnation, stream), lane.mark.state());
    lane.saved = true;
  }
  OutgoingFrames& frames =
      batch.rule() == wire::TRANSIENT ? deps_.effects.immediate : deps_.effects.after_commit;
  wire::Receipt& receipt = *frames.To(from).add_receipts();
  lane.mark.FillReceipt(batch, receipt);
  if (std::string warning = deps_.router.TakeWarning(); !warning.empty())
    receipt.set_warning(std::move(warning));
  return absl::OkStatus();
}

bool Intake::TakeNew(const Session& session, const wire::Batch& batch, wire::Message& message,
                     wire::LaneMark& mark, Idempotency::Found& found, Router::BatchRoute& route) {
  const auto refuse = [&](const absl::Status& why) {
    mark.Refuse(wire::Encode(why, wire::DID_NOT_RUN));
    return false;
  };
  absl::Status valid = wire::CheckMessage(message, batch.rule(), deps_.settings.max_message_bytes);
  if (valid.ok()) valid = session.authorizer.CheckSend(message, batch.destination());
  if (!valid.ok()) return refuse(valid);
  SetOriginOf(message, session, batch.rule());
  message.mutable_id()->set_stream(session.StreamFor(batch.lane()));
  message.mutable_id()->set_number(mark.state().sequence() + 1);
  message.set_destination(batch.destination());

  std::optional<Idempotency::Claim> claim;
  if (!message.idempotency_key().empty()) {
    claim = deps_.idempotency.ClaimOf(message);
    const auto original = deps_.idempotency.Original(*claim, found);
    if (!original.ok()) return refuse(original.status());
    if (original->has_value()) {
      mark.RecordDuplicate((*original)->id(), (*original)->subscribers());
      return false;
    }
  }
  const bool is_event = !message.topic().empty();
  const absl::StatusOr<size_t> copies = deps_.router.Accept(std::move(message), &route);
  if (!copies.ok()) return refuse(copies.status());
  const auto subscribers = static_cast<uint32_t>(is_event ? *copies : 0);
  if (claim) {
    claim->call.set_subscribers(subscribers);
    deps_.idempotency.Grant(*std::move(claim));
  }
  subscribers == 0 ? mark.Accept() : mark.AcceptEvent(subscribers);
  return true;
}

absl::Status Intake::OnCall(const Session& session, wire::Message& message) {
  const CallKey key{session.connection, message.id().stream(), message.id().number()};
  if (deps_.calls.Contains(key)) return absl::InvalidArgumentError("two direct calls have the same id");
  absl::Status valid = Address(message.destination()).Check();
  valid.Update(wire::CheckMessage(message, wire::DIRECT, deps_.settings.max_message_bytes));
  if (valid.ok()) valid = session.authorizer.CheckSend(message, message.destination());
  if (message.ttl_ms() == 0) valid.Update(absl::DeadlineExceededError("the call came with no time left"));
  if (valid.ok()) {
    SetOriginOf(message, session, wire::DIRECT);
    deps_.router.Call(key, std::move(message));
  } else {
    deps_.calls.Fail(key, valid, wire::DID_NOT_RUN);
  }
  return absl::OkStatus();
}

}  // namespace waybill::core
