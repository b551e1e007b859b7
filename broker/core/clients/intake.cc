#include "broker/core/clients/intake.h"

#include <optional>
#include <utility>

#include "broker/core/routing/postmark.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

wire::Id IdAt(const std::string& node, const wire::Batch& batch, uint64_t sequence) {
  wire::Id id;
  id.set_node(node);
  id.set_stream(batch.lane());
  id.set_number(sequence);
  return id;
}

}  // namespace

absl::Status Intake::OnBatch(const std::shared_ptr<Session>& session, wire::Batch& batch) {
  if (batch.rule() != wire::PERSISTENT && batch.rule() != wire::TRANSIENT) {
    return absl::InvalidArgumentError("a batch must be persistent or transient");
  }
  if (absl::Status valid = Address(batch.destination()).Check(); !valid.ok()) return valid;
  if (session->lanes.size() >= wire::kMaxLanes && !session->lanes.contains(batch.lane())) {
    return absl::InvalidArgumentError("the client sends to more than 65,536 destinations");
  }
  Session::Lane& lane = session->lanes[batch.lane()];
  const ConnectionId from = session->connection;
  if (lane.stalled == 0 && !Idempotency::IsNeededFor(batch)) return Take(*session, from, batch, {});

  ++lane.stalled;
  auto waiting = std::make_shared<wire::Batch>(std::move(batch));
  idempotency_.LookUp(session, session->record.application(), *waiting,
                      [this, &lane, from, waiting, &owner = *session](const Idempotency::Found& found) {
                        --lane.stalled;
                        if (const absl::Status taken = Take(owner, from, *waiting, found); !taken.ok()) {
                          commons_.effects.Dismiss(from, taken);
                        }
                      });
  return absl::OkStatus();
}

absl::Status Intake::Take(Session& session, ConnectionId from, wire::Batch& batch,
                          const Idempotency::Found& found) {
  Session::Lane& lane = session.lanes[batch.lane()];
  if (absl::Status in_order = lane.mark.Begin(batch); !in_order.ok()) return in_order;
  const bool listening = session.connection == from;
  bool stored_any = false;
  uint64_t sequence = batch.first_sequence();
  for (wire::Message& message : *batch.mutable_messages()) {
    const bool awaits = listening && message.interest() == wire::AWAIT_RESULT;
    const bool stored = !lane.mark.IsRepeat(sequence) && TakeNew(session, batch, message, lane.mark, found);
    stored_any |= stored;
    if (awaits && stored) {
      results_.Expect(from, IdAt(commons_.settings.node, batch, sequence));
    } else if (awaits) {
      const wire::Exception* exception = lane.mark.ExceptionAt(sequence);
      if (exception == nullptr) results_.Await(from, IdAt(commons_.settings.node, batch, sequence));
      if (exception != nullptr && exception->has_original()) results_.Await(from, exception->original());
    }
    ++sequence;
  }
  // A mark that passed only refusals need not be saved: after a crash they are simply decided anew.
  if (stored_any && batch.rule() == wire::PERSISTENT) {
    commons_.effects.Put(records::MarkKey(session.incarnation, batch.lane()), lane.mark.state());
    lane.saved = true;
  }
  lane.mark.FillReceipt(batch, *commons_.effects.held.To(from).add_receipts());
  return absl::OkStatus();
}

bool Intake::TakeNew(const Session& session, const wire::Batch& batch, wire::Message& message,
                     wire::LaneMark& mark, const Idempotency::Found& found) {
  const auto refuse = [&](const absl::Status& why) {
    mark.Refuse(wire::Encode(why, wire::DID_NOT_RUN));
    return false;
  };
  absl::Status valid = wire::CheckMessage(message, batch.rule(), commons_.settings.max_message_bytes);
  if (valid.ok()) valid = session.permit.CheckSend(message, batch.destination());
  if (!valid.ok()) return refuse(valid);
  Postmark(message, commons_, session.record.application(), batch.rule());
  message.mutable_id()->set_stream(batch.lane());
  message.mutable_id()->set_number(mark.state().sequence() + 1);
  message.set_destination(batch.destination());

  std::optional<Idempotency::Claim> claim;
  if (!message.idempotency_key().empty()) {
    claim = idempotency_.ClaimOf(message);
    const auto original = idempotency_.Original(*claim, found);
    if (!original.ok()) return refuse(original.status());
    if (original->has_value()) {
      mark.StandsFor((*original)->id(), (*original)->subscribers());
      return false;
    }
  }
  const bool is_event = !message.topic().empty();
  const absl::StatusOr<size_t> copies = post_.Accept(std::move(message));
  if (!copies.ok()) return refuse(copies.status());
  const auto subscribers = static_cast<uint32_t>(is_event ? *copies : 0);
  if (claim) {
    claim->call.set_subscribers(subscribers);
    idempotency_.Grant(*std::move(claim));
  }
  subscribers == 0 ? mark.Accept() : mark.AcceptEvent(subscribers);
  return true;
}

absl::Status Intake::OnCall(const Session& session, wire::Message& message) {
  const CallKey key{session.connection, message.id().stream(), message.id().number()};
  if (calls_.Contains(key)) return absl::InvalidArgumentError("two direct calls have the same id");
  absl::Status valid = Address(message.destination()).Check();
  valid.Update(wire::CheckMessage(message, wire::DIRECT, commons_.settings.max_message_bytes));
  if (valid.ok()) valid = session.permit.CheckSend(message, message.destination());
  if (message.ttl_ms() == 0) valid.Update(absl::DeadlineExceededError("the call came with no time left"));
  if (valid.ok()) {
    Postmark(message, commons_, session.record.application(), wire::DIRECT);
    post_.Call(key, std::move(message));
  } else {
    calls_.Fail(key, valid, wire::DID_NOT_RUN);
  }
  return absl::OkStatus();
}

}  // namespace waybill::core
