#include "broker/view/payloads.h"

#include "broker/view/report.h"
#include "broker/view/schema.h"
#include "broker/view/text.h"
#include "rpc/wire/topics.h"

namespace waybill::view {

void Payload::AddTo(JsonObject& object, const std::string& name) const {
  if (json) {
    object.Json(name, *json);
  } else {
    object.Bytes(IsUtf8(bytes) ? name + "_text" : name, bytes);
  }
}

std::string Payload::ToText(size_t most) const {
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
  if (method.starts_with(wire::kEventMethodPrefix))
    return Value(receiver, method.substr(wire::kEventMethodPrefix.size()), bytes);
  return Decode(receiver, method, Side::kRequest, bytes);
}

Payload PayloadDecoder::Reply(const Receiver& receiver, const std::string& method, const std::string& bytes) {
  return Decode(receiver, method, Side::kReply, bytes);
}

Payload PayloadDecoder::Value(const Receiver& receiver, const std::string& type, const std::string& bytes) {
  Schema* schema = SchemaOf(receiver);
  const google::protobuf::Descriptor* found = schema == nullptr ? nullptr : schema->FindType(type);
  if (found == nullptr) return {bytes};
  return {bytes, schema->ToJson(*found, bytes)};
}

Payload PayloadDecoder::Decode(const Receiver& receiver, const std::string& method, Side side,
                               const std::string& bytes) {
  Schema* schema = method.empty() ? nullptr : SchemaOf(receiver);
  if (schema == nullptr) return {bytes};
  const auto found = schema->FindMethod(method);
  if (!found.ok()) return {bytes};
  return {bytes,
          schema->ToJson(side == Side::kRequest ? *(*found)->input_type() : *(*found)->output_type(), bytes)};
}

Schema* PayloadDecoder::SchemaOf(const Receiver& receiver) {
  const auto [entry, is_new] = schemas_.try_emplace(receiver.address);
  if (is_new) entry->second = Schema::Fetch(admin_, receiver.address, receiver.informant).value_or(nullptr);
  return entry->second.get();
}

}  // namespace waybill::view
