// Copies what a handler did through its context into its outcome.

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/encoding.h"
#include "rpc/common/exceptions.h"
#include "rpc/common/to_wire.h"
#include "rpc/host/delivery_queue.h"
#include "rpc/host/invocation.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/topics.h"

namespace waybill::internal {
namespace {

void SetUndoFields(const Context::Sent& sent, wire::Message& message) {
  message.set_undoable(sent.undoable);
  if (!sent.undoes) return;
  *message.mutable_undo()->mutable_request() = ToWire(sent.undoes->id);
  message.mutable_undo()->set_requested_at_ms(absl::ToUnixMillis(sent.undoes->sent_at));
}

}  // namespace

MessageId Invocation::NextId() { return deliveries_->NextId(); }

bool Invocation::HasEffects() const {
  const Effects& all = effects();
  return !all.sends.empty() || !all.cancels.empty() || !all.states.empty() || !all.misuse.ok();
}

absl::Status Invocation::AddEffects(wire::Outcome& outcome) {
  if (!HasEffects()) return absl::OkStatus();
  Effects& pending = effects();
  absl::Status status = pending.misuse;
  if (pending.sends.size() + pending.cancels.size() > wire::kMaxOutcomeActions) {
    return absl::InvalidArgumentError(
        absl::StrCat("a handler may send and cancel at most ", wire::kMaxOutcomeActions, " messages"));
  }
  for (Sent& sent : pending.sends) status.Update(AddSend(sent, *outcome.add_sends()));
  for (const MessageId& cancelled_id : pending.cancels) *outcome.add_cancels() = ToWire(cancelled_id);
  status.Update(AddState(outcome));
  if (!pending.saga_end.empty()) outcome.mutable_saga_end()->ParseFromString(pending.saga_end);
  status.Update(CheckSize(outcome));
  return status;
}

absl::Status Invocation::AddSends(std::vector<Sent>& sends, wire::Outcome& outcome) const {
  absl::Status status;
  const absl::Status threw = CatchExceptions("an interceptor", [&] {
    for (Sent& sent : sends) status.Update(AddSend(sent, *outcome.add_sends()));
  });
  status.Update(threw);
  status.Update(CheckSize(outcome));
  return status;
}

absl::Status Invocation::CheckSize(const wire::Outcome& outcome) const {
  const size_t limit = deliveries_->max_message_bytes() + wire::kOutcomeSlackBytes;
  if (outcome.ByteSizeLong() <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a handler's reply, state and sends together are over the limit of ", limit, " bytes"));
}

absl::Status Invocation::AddSend(Sent& sent, wire::Message& message) const {
  Outgoing outgoing{.to = sent.to,
                    .method = sent.method,
                    .payload = sent.payload,
                    .options = sent.options,
                    .topic = sent.topic};
  for (const auto& interceptor : deliveries_->interceptors()) {
    if (absl::Status allowed = interceptor->BeforeCall(outgoing); !allowed.ok()) return allowed;
  }
  message = ToWireMessage(sent.method, std::move(sent.payload), sent.options);
  *message.mutable_id() = ToWire(sent.id);
  message.set_rule(RuleOf(sent.options.delivery.value_or(Delivery::kPersistent)));
  message.set_destination(sent.topic.empty() ? sent.to.ToString() : wire::kBrokerName);
  if (!sent.topic.empty()) message.set_topic(sent.topic);
  if (!sent.continuation.empty()) message.mutable_continuation()->set_method(sent.continuation);
  if (deliveries_->broker_has_undo()) SetUndoFields(sent, message);
  return wire::CheckSend(message, deliveries_->max_message_bytes());
}

absl::Status Invocation::AddState(wire::Outcome& outcome) {
  if (effects().states.empty()) return absl::OkStatus();
  const google::protobuf::Message& state = *effects().states.front();
  absl::StatusOr<std::string> value = EncodePartial(state);
  if (!value.ok()) return value.status();
  if (value->size() > wire::kMaxStateBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the state has ", value->size(), " bytes, over the limit of ", wire::kMaxStateBytes));
  }
  std::string type(state.GetTypeName());
  const bool is_renamed = !value->empty() && type != effects().stored_state_type;
  if (*value != effects().stored_state || is_renamed) {
    outcome.mutable_state()->set_type(std::move(type));
    outcome.mutable_state()->set_value(*std::move(value));
  }
  return absl::OkStatus();
}

}  // namespace waybill::internal
