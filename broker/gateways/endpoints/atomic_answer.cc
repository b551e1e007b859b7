#include "broker/gateways/endpoints/atomic_answer.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/converter.h"
#include "codegen/call_rules.h"
#include "google/protobuf/unknown_field_set.h"
#include "rpc/client/gateway_api.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/units.h"
#include "view/json_value.h"
#include "view/states.h"

namespace waybill::endpoints {
namespace {

// A newer endpoint.proto may have fields whose effect this broker would drop.
absl::Status CheckNoUnknownFields(const google::protobuf::Message& part) {
  const google::protobuf::UnknownFieldSet& unknown = part.GetReflection()->GetUnknownFields(part);
  if (unknown.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the field number ", unknown.field(0).number(), " of ",
                                                 std::string(part.GetTypeName()),
                                                 " is unknown or has another type"));
}

absl::Status CheckTypeName(const std::string& name) {
  if (wire::CheckServiceName(name).ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(wire::Quoted(name) +
                                    " is not the full name of a message, as in pkg.Type");
}

absl::Status CheckEncoding(const std::optional<MessageType>& type, const std::string& value) {
  return type ? type->Decode(value).status() : absl::OkStatus();
}

absl::StatusOr<Delivery> ParseQueuedDelivery(std::string_view text) {
  const std::string word = absl::AsciiStrToLower(wire::Absl(text));
  if (word == "persistent") return Delivery::kPersistent;
  if (word == "transient") return Delivery::kTransient;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not persistent or transient");
}

absl::Status ReadSendOptions(const std::string& path, const endpoint::Options& given, CallOptions& options) {
  absl::Status status = InField(path, CheckNoUnknownFields(given));
  const auto read = [&](const char* name, const std::string& text, auto parse, auto& option) {
    if (text.empty()) return;
    const auto value = parse(text);
    if (value.ok()) option = *value;
    status.Update(InField(absl::StrCat(path, ".", name), value.status()));
  };
  const auto parse_time = [](std::string_view text) { return wire::ParseTime(text); };
  read("delivery", given.delivery(), ParseQueuedDelivery, options.delivery);
  read("delay", given.delay(), wire::ParseDuration, options.delay);
  read("at", given.at(), parse_time, options.at);
  read("ttl", given.ttl(), wire::ParseDuration, options.ttl);
  read("priority", given.priority(), wire::ParsePriority, options.priority);
  read("debounce", given.debounce(), wire::ParseDuration, options.debounce);
  read("debounce_max", given.debounce_max(), wire::ParseDuration, options.debounce_max);
  if (!given.key().empty()) options.key = given.key();
  if (!given.tenant().empty()) options.tenant = given.tenant();
  options.headers.insert(given.headers().begin(), given.headers().end());
  return status;
}

// Makes a send a child of the request, as a handler's context does.
void InheritFromRequest(const wire::Message& request, CallOptions& options) {
  options.parent = FromWire(request.id());
  options.correlation_id = request.correlation().empty() ? wire::IdText(request.id()) : request.correlation();
  if (options.headers.contains("traceparent")) return;
  for (const wire::Header& header : request.headers()) {
    if (header.name() == "traceparent" || header.name() == "tracestate")
      options.headers.emplace(header.name(), header.value());
  }
}

// A send or an event, before its options are applied.
struct AnswerItem {
  std::string path{};
  Address to{};
  RawCall call{};
  // Absent if the payload is raw, or its type is unknown.
  std::optional<MessageType> type{};
  // The key that it has unless its options give one.
  std::string key{};
};

absl::StatusOr<wire::Message> MessageOfItem(AnswerItem item, const endpoint::Options& given,
                                            const AnswerContext& context) {
  CallOptions options{.key = std::move(item.key)};
  absl::Status status = ReadSendOptions(item.path + ".options", given, options);
  status.Update(InField(item.path + ".payload",
                        wire::CheckPayloadSize(item.call.payload.size(), context.max_message_bytes)));
  if (!status.ok()) return status;
  if (item.type) {
    const auto decoded = item.type->Decode(item.call.payload);
    if (!decoded.ok()) return InField(item.path + ".payload", decoded.status());
    if (options.key.empty()) options.key = gateway_api::KeyFieldOf(**decoded);
    if (options.tenant.empty()) options.tenant = gateway_api::TenantFieldOf(**decoded);
  }
  InheritFromRequest(context.request, options);
  return gateway_api::MessageOf(item.to, std::move(item.call), options);
}

absl::Status CheckSendFields(const std::string& path, const endpoint::Send& send) {
  absl::Status status = InField(path, CheckNoUnknownFields(send));
  if (send.to().empty() != send.to_self())
    status.Update(InField(path, absl::InvalidArgumentError("it needs either `to` or `to_self`")));
  if (!send.to().empty()) status.Update(InField(path + ".to", Address(send.to()).Check()));
  if (!send.method().empty()) status.Update(InField(path + ".method", wire::CheckMethodName(send.method())));
  if (!send.continuation().empty())
    status.Update(InField(path + ".continuation", wire::CheckMethodName(send.continuation())));
  return status;
}

// A direct method is queued too, as when a handler in C++ sends it.
Delivery QueuedDeliveryOf(const MethodTypes& types) {
  const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(*types.descriptor);
  return rules.ok() && rules->delivery == codegen::Delivery::kTransient ? Delivery::kTransient
                                                                        : Delivery::kPersistent;
}

absl::StatusOr<wire::Message> MessageOfSend(const std::string& path, endpoint::Send& send,
                                            const AnswerContext& context) {
  if (absl::Status valid = CheckSendFields(path, send); !valid.ok()) return valid;
  const std::string& to = send.to_self() ? context.application : send.to();
  AnswerItem item{.path = path,
                  .to = to,
                  .call = {.method = send.method(), .payload = std::move(*send.mutable_payload())},
                  .key = send.to_self() ? context.request.key() : ""};
  if (const auto found = send.method().empty() ? std::nullopt : context.types.FindMethod(to, send.method())) {
    item.type = found->request;
    item.call.delivery = QueuedDeliveryOf(*found);
  }
  absl::StatusOr<wire::Message> message = MessageOfItem(std::move(item), send.options(), context);
  if (!message.ok()) return message;
  if (send.to_self()) message->clear_destination();
  if (!send.continuation().empty()) message->mutable_continuation()->set_method(send.continuation());
  return message;
}

absl::StatusOr<wire::Message> MessageOfEvent(const std::string& path, endpoint::Event& event,
                                             const AnswerContext& context) {
  absl::Status status = InField(path, CheckNoUnknownFields(event));
  status.Update(InField(path + ".topic", wire::CheckTopic(event.topic())));
  if (!event.type().empty()) status.Update(InField(path + ".type", CheckTypeName(event.type())));
  if (!status.ok()) return status;
  AnswerItem item{
      .path = path, .to = wire::kBrokerName, .call = {.payload = std::move(*event.mutable_payload())}};
  const std::string event_method = std::string(wire::kEventMethodPrefix) + event.type();
  if (!event.type().empty()) {
    item.call.method = event_method;
    item.type = context.types.FindType(context.application, event.type());
  }
  absl::StatusOr<wire::Message> message = MessageOfItem(std::move(item), event.options(), context);
  if (message.ok()) message->set_topic(event.topic());
  return message;
}

template <typename Items, typename ToMessage>
absl::Status MoveItemsInto(wire::Outcome& outcome, const char* list, Items& items, ToMessage to_message,
                           const AnswerContext& context) {
  for (int i = 0; i < items.size(); ++i) {
    const std::string path = ItemPath(list, i);
    absl::StatusOr<wire::Message> message = to_message(path, items[i], context);
    if (!message.ok()) return message.status();
    if (absl::Status valid = wire::CheckSend(*message, context.max_message_bytes); !valid.ok())
      return InField(path, valid);
    *outcome.add_sends() = *std::move(message);
  }
  return absl::OkStatus();
}

absl::Status CheckNewState(const endpoint::State& state, const AnswerContext& context) {
  if (absl::Status known = CheckNoUnknownFields(state); !known.ok() || state.value().empty()) return known;
  if (context.request.key().empty())
    return absl::InvalidArgumentError("it belongs to a key, and the message has none");
  if (state.value().size() > wire::kMaxStateBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", state.value().size(), " bytes, over the limit of ", wire::kMaxStateBytes));
  }
  if (state.type() == view::kJsonStateType) return view::JsonValue::Parse(state.value()).status();
  if (absl::Status named = CheckTypeName(state.type()); !named.ok()) return InField("its type", named);
  return CheckEncoding(context.types.FindType(context.application, state.type()), state.value());
}

void MoveStateInto(wire::Outcome& outcome, endpoint::State& state, const wire::State& before) {
  if (state.value() == before.value() && (state.value().empty() || state.type() == before.type())) return;
  outcome.mutable_state()->set_type(state.value().empty() ? before.type() : state.type());
  outcome.mutable_state()->set_value(std::move(*state.mutable_value()));
}

}  // namespace

absl::Status MoveAnswerInto(wire::Outcome& outcome, endpoint::Answer& answer, const AnswerContext& context) {
  absl::Status status = CheckNoUnknownFields(answer);
  status.Update(CheckSendCount(answer.sends_size() + answer.events_size()));
  status.Update(InField("reply", wire::CheckPayloadSize(answer.reply().size(), context.max_message_bytes)));
  status.Update(InField("reply", CheckEncoding(context.reply_type, answer.reply())));
  status.Update(InField("state", CheckNewState(answer.state(), context)));
  if (status.ok()) status = MoveItemsInto(outcome, "sends", *answer.mutable_sends(), MessageOfSend, context);
  if (status.ok())
    status = MoveItemsInto(outcome, "events", *answer.mutable_events(), MessageOfEvent, context);
  if (!status.ok()) return status;
  if (answer.has_state()) MoveStateInto(outcome, *answer.mutable_state(), context.state);
  outcome.set_reply(std::move(*answer.mutable_reply()));
  return status;
}

absl::Status CheckSendCount(size_t count) {
  if (count <= wire::kMaxOutcomeActions) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("sends and events: there are ", count, ", over the limit of ", wire::kMaxOutcomeActions));
}

std::string ItemPath(const char* list, size_t index) { return absl::StrCat(list, "[", index, "]"); }

}  // namespace waybill::endpoints
