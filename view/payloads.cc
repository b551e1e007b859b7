#include "view/payloads.h"

#include "rpc/wire/topics.h"
#include "view/masking.h"
#include "view/report.h"
#include "view/schema.h"
#include "view/states.h"
#include "view/text.h"

namespace waybill::view {

void Payload::AddTo(JsonObject& object, const std::string& name) const {
  if (json) {
    object.Json(name, *json);
  } else if (hidden_bytes > 0) {
    object.Number(name + "_hidden_bytes", hidden_bytes);
  } else {
    object.Bytes(IsUtf8(bytes) ? name + "_text" : name, bytes);
  }
}

std::string Payload::ToText(size_t max_length) const {
  if (hidden_bytes > 0) return "(" + Counted(hidden_bytes, "hidden byte") + ")";
  return Printable(json ? std::string_view(*json) : bytes, max_length);
}

Receiver Receiver::At(const std::string& application, const std::string& node) {
  return {.address = application + "@" + (node.empty() ? "this" : node), .schema_node = node};
}

Receiver Receiver::Of(const admin::MessageReport& report) {
  if (!IsOnItsWay(report)) return At(report.application(), report.node());
  const wire::Message& message = report.message();
  return {.address = message.subscribers().empty() ? message.destination() : message.subscribers(0),
          .schema_node = report.node()};
}

PayloadDecoder::PayloadDecoder(Admin admin) : admin_(std::move(admin)) {}

PayloadDecoder::~PayloadDecoder() = default;

Payload PayloadDecoder::Request(const Receiver& receiver, const std::string& method,
                                const std::string& bytes) {
  return TypeOf(receiver, method, Side::kRequest).Decode(bytes);
}

Payload PayloadDecoder::Reply(const Receiver& receiver, const std::string& method, const std::string& bytes) {
  return TypeOf(receiver, method, Side::kReply).Decode(bytes);
}

Payload PayloadDecoder::Masked(const admin::MessageReport& report) {
  const wire::Message& message = report.message();
  // A result that travels back to its caller's node does not name the type of its reply.
  if (message.carries_result()) return Type().Mask(message.payload());
  if (message.method().empty()) return {message.payload()};
  return TypeOf(Receiver::Of(report), message.method(), Side::kRequest).Mask(message.payload());
}

Payload PayloadDecoder::MaskedRequest(const Receiver& receiver, const std::string& method,
                                      const std::string& payload, bool is_json) {
  const Type type = TypeOf(receiver, method, Side::kRequest);
  if (!is_json) return type.Mask(payload);
  if (type.descriptor != nullptr) {
    const auto request = type.schema->FromJson(*type.descriptor, payload);
    if (request.ok()) {
      auto json = type.schema->ToJson(*type.descriptor, (*request)->SerializePartialAsString(), Masking::kOn);
      if (json) return {.bytes = "", .json = std::move(json)};
    }
  }
  return {.bytes = "", .hidden_bytes = payload.size()};
}

Payload PayloadDecoder::MaskedReply(const Receiver& receiver, const std::string& method,
                                    const std::string& bytes) {
  return method.empty() ? Payload{bytes} : TypeOf(receiver, method, Side::kReply).Mask(bytes);
}

Payload PayloadDecoder::Masked(const Receiver& owner, const wire::State& state) {
  if (state.type() == kJsonStateType) {
    if (const auto json = JsonValue::Parse(state.value()); json.ok())
      return {.bytes = "", .json = json->ToString()};
  }
  return FindType(owner, state.type()).Mask(state.value());
}

std::unique_ptr<google::protobuf::Message> PayloadDecoder::NewRequest(const Receiver& receiver,
                                                                      const std::string& method) {
  const Type type = TypeOf(receiver, method, Side::kRequest);
  return type.descriptor == nullptr ? nullptr : type.schema->New(*type.descriptor);
}

Payload PayloadDecoder::Type::Decode(const std::string& bytes) const {
  if (descriptor == nullptr) return {bytes};
  return {bytes, schema->ToJson(*descriptor, bytes)};
}

Payload PayloadDecoder::Type::Mask(const std::string& bytes) const {
  if (descriptor != nullptr) {
    std::optional<std::string> json = schema->ToJson(*descriptor, bytes, Masking::kOn);
    if (json) return {.bytes = "", .json = std::move(json)};
    if (!MayHoldSensitive(*descriptor)) return {bytes};
  }
  return {.bytes = "", .hidden_bytes = bytes.size()};
}

PayloadDecoder::Type PayloadDecoder::TypeOf(const Receiver& receiver, const std::string& method, Side side) {
  if (side == Side::kRequest && method.starts_with(wire::kEventMethodPrefix))
    return FindType(receiver, method.substr(wire::kEventMethodPrefix.size()));
  Schema* schema = method.empty() ? nullptr : SchemaOf(receiver);
  if (schema == nullptr) return {};
  const auto found = schema->FindMethod(method);
  if (!found.ok()) return {};
  return {schema, side == Side::kRequest ? (*found)->input_type() : (*found)->output_type()};
}

PayloadDecoder::Type PayloadDecoder::FindType(const Receiver& receiver, const std::string& name) {
  Schema* schema = SchemaOf(receiver);
  const google::protobuf::Descriptor* found = schema == nullptr ? nullptr : schema->FindType(name);
  return found == nullptr ? Type() : Type{schema, found};
}

Schema* PayloadDecoder::SchemaOf(const Receiver& receiver) {
  const auto [entry, is_new] = schemas_.try_emplace(receiver.address);
  if (is_new) entry->second = Schema::Fetch(admin_, receiver.address, receiver.schema_node).value_or(nullptr);
  return entry->second.get();
}

}  // namespace waybill::view
