#include "view/payloads.h"

#include "rpc/wire/topics.h"
#include "view/masking.h"
#include "view/report.h"
#include "view/schema.h"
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

std::string Payload::ToText(size_t most) const {
  if (hidden_bytes > 0) return "(" + Counted(hidden_bytes, "hidden byte") + ")";
  return Printable(json ? std::string_view(*json) : bytes, most);
}

Receiver Receiver::At(const std::string& application, const std::string& node) {
  return {.address = application + "@" + node, .informant = node};
}

Receiver Receiver::Of(const admin::MessageReport& report) {
  if (!IsOnItsWay(report)) return At(report.application(), report.node());
  const wire::Message& message = report.message();
  return {.address = message.subscribers().empty() ? message.destination() : message.subscribers(0),
          .informant = report.node()};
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
  // Nothing in a result on its way home tells the type of its reply.
  if (message.carries_result()) return Type().Mask(message.payload());
  if (message.method().empty()) return {message.payload()};
  return TypeOf(Receiver::Of(report), message.method(), Side::kRequest).Mask(message.payload());
}

Payload PayloadDecoder::MaskedReply(const Receiver& receiver, const std::string& method,
                                    const std::string& bytes) {
  return method.empty() ? Payload{bytes} : TypeOf(receiver, method, Side::kReply).Mask(bytes);
}

Payload PayloadDecoder::Masked(const Receiver& owner, const wire::State& state) {
  return Named(owner, state.type()).Mask(state.value());
}

Payload PayloadDecoder::Type::Decode(const std::string& bytes) const {
  if (descriptor == nullptr) return {bytes};
  return {bytes, schema->ToJson(*descriptor, bytes)};
}

Payload PayloadDecoder::Type::Mask(const std::string& bytes) const {
  if (descriptor != nullptr && !MayHoldSensitive(*descriptor)) return Decode(bytes);
  std::optional<std::string> json = Decode(bytes).json;
  if (json) json = MaskSensitive(*descriptor, *json);
  const size_t hidden_bytes = json ? 0 : bytes.size();
  return {.bytes = "", .json = std::move(json), .hidden_bytes = hidden_bytes};
}

PayloadDecoder::Type PayloadDecoder::TypeOf(const Receiver& receiver, const std::string& method, Side side) {
  if (side == Side::kRequest && method.starts_with(wire::kEventMethodPrefix))
    return Named(receiver, method.substr(wire::kEventMethodPrefix.size()));
  Schema* schema = method.empty() ? nullptr : SchemaOf(receiver);
  if (schema == nullptr) return {};
  const auto found = schema->FindMethod(method);
  if (!found.ok()) return {};
  return {schema, side == Side::kRequest ? (*found)->input_type() : (*found)->output_type()};
}

PayloadDecoder::Type PayloadDecoder::Named(const Receiver& receiver, const std::string& name) {
  Schema* schema = SchemaOf(receiver);
  const google::protobuf::Descriptor* found = schema == nullptr ? nullptr : schema->FindType(name);
  return found == nullptr ? Type() : Type{schema, found};
}

Schema* PayloadDecoder::SchemaOf(const Receiver& receiver) {
  const auto [entry, is_new] = schemas_.try_emplace(receiver.address);
  if (is_new) entry->second = Schema::Fetch(admin_, receiver.address, receiver.informant).value_or(nullptr);
  return entry->second.get();
}

}  // namespace waybill::view
