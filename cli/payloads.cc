#include "cli/payloads.h"

#include "cli/output.h"
#include "cli/schema.h"
#include "cli/text.h"

namespace waybill::cli {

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

PayloadDecoder::PayloadDecoder(Admin admin) : admin_(std::move(admin)) {}

PayloadDecoder::~PayloadDecoder() = default;

Payload PayloadDecoder::Request(const std::string& application, const std::string& method,
                                const std::string& bytes) {
  return Decode(application, method, Side::kRequest, bytes);
}

Payload PayloadDecoder::Reply(const std::string& application, const std::string& method,
                              const std::string& bytes) {
  return Decode(application, method, Side::kReply, bytes);
}

Payload PayloadDecoder::Decode(const std::string& application, const std::string& method, Side side,
                               const std::string& bytes) {
  if (method.empty()) return {bytes};
  const auto [entry, is_new] = schemas_.try_emplace(application);
  std::unique_ptr<Schema>& schema = entry->second;
  if (is_new) schema = Schema::Fetch(admin_, application).value_or(nullptr);
  if (schema == nullptr) return {bytes};
  const auto found = schema->FindMethod(method);
  if (!found.ok()) return {bytes};
  return {bytes,
          schema->ToJson(side == Side::kRequest ? *(*found)->input_type() : *(*found)->output_type(), bytes)};
}

void PrintId(const MessageId& id, bool json) {
  Print(json ? JsonObject().Text("id", id.ToString()).ToString() : Printable(id.ToString()));
}

void PrintReply(const MessageId& id, const Payload& reply, bool json) {
  if (!json) return Print(reply.ToText());
  JsonObject object;
  reply.AddTo(object.Text("id", id.ToString()), "reply");
  Print(object.ToString());
}

}  // namespace waybill::cli
