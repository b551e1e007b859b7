#include "waybill/context.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rpc/common/encoding.h"
#include "rpc/common/to_wire.h"
#include "rpc/host/stored_type.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/schedule_headers.h"
#include "rpc/wire/topics.h"

namespace waybill {

absl::Time Context::now() const { return envelope_.now ? *envelope_.now : absl::Now(); }

std::optional<absl::Time> Context::scheduled_at() const {
  const auto header = headers().find(wire::kScheduleTimeHeader);
  absl::Time time;
  if (header == headers().end() || !absl::ParseTime(absl::RFC3339_full, header->second, &time, nullptr))
    return std::nullopt;
  return time;
}

Context::Sent Context::ToApplication(const Address& to) {
  effects_.misuse.Update(to.Check());
  return {.to = to};
}

MessageId Context::Send(const Address& to, std::string payload, const CallOptions& options) {
  Sent sent = ToApplication(to);
  sent.payload = std::move(payload);
  return Add(std::move(sent), options);
}

MessageId Context::Publish(std::string_view topic, const google::protobuf::Message& event,
                           const CallOptions& options) {
  effects_.misuse.Update(wire::CheckTopic(topic));
  return Add({.topic = std::string(topic),
              .method = internal::EventMethodOf(event),
              .payload = Encode(event),
              .options = {.key = internal::KeyFieldOf(event), .tenant = internal::TenantFieldOf(event)}},
             options);
}

MessageId Context::Publish(std::string_view topic, std::string payload, const CallOptions& options) {
  effects_.misuse.Update(wire::CheckTopic(topic));
  return Add({.topic = std::string(topic), .payload = std::move(payload)}, options);
}

MessageId Context::Add(Sent sent, const CallOptions& options) {
  CallOptions defaults = std::exchange(sent.options, options);
  if (sent.options.key.empty()) sent.options.key = std::move(defaults.key);
  if (sent.options.tenant.empty()) sent.options.tenant = std::move(defaults.tenant);
  if (!sent.options.delivery) sent.options.delivery = defaults.delivery.value_or(Delivery::kPersistent);
  internal::InheritFromHandler(*this, sent.options);
  effects_.misuse.Update(internal::CheckOptionsOf(sent));
  sent.id = NextId();
  return effects_.sends.emplace_back(std::move(sent)).id;
}

void Context::Cancel(const MessageId& id) {
  const bool was_unsent = std::erase_if(effects_.sends, [&](const Sent& sent) { return sent.id == id; }) > 0;
  if (!was_unsent && !id.empty()) effects_.cancels.push_back(id);
}

std::string Context::Encode(const google::protobuf::Message& message) {
  absl::StatusOr<std::string> payload = internal::EncodePayload(message);
  effects_.misuse.Update(payload.status());
  return std::move(payload).value_or("");
}

// Even after a misuse this returns an object of the requested type, so that the handler can go on.
google::protobuf::Message& Context::StateLike(const google::protobuf::Message& prototype,
                                              const std::vector<std::string>& former_names) {
  for (const auto& state : effects_.states) {
    if (state->GetDescriptor() == prototype.GetDescriptor()) return *state;
  }
  google::protobuf::Message& state = *effects_.states.emplace_back(prototype.New());
  const auto refuse = [&](const char* why) {
    effects_.misuse.Update(
        absl::FailedPreconditionError(absl::StrCat("State<", state.GetTypeName(), ">(): ", why)));
  };
  if (key().empty()) refuse("state belongs to a key, and the message has none");
  if (!effects_.may_have_state) refuse("a handler that takes batches has no state");
  if (effects_.states.size() > 1) {
    refuse("a key has one state, and it was asked for as another type");
    return state;
  }
  effects_.unreadable_state = internal::DecodeStored("the key's state", effects_.stored_state_type,
                                                     effects_.stored_state, former_names, state);
  effects_.misuse.Update(effects_.unreadable_state);
  return state;
}

}  // namespace waybill
