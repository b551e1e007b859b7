#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "view/json.h"
#include "waybill/admin.h"

namespace waybill::view {

class Schema;

// A request or a reply, and what it says if its type is known.
struct Payload {
  std::string_view bytes;
  std::optional<std::string> json{};
  // The size of bytes that are left out, because they may hold a sensitive field.
  size_t hidden_bytes = 0;

  // Adds one field: NAME with the JSON, or else NAME_hidden_bytes, NAME_text or NAME_base64.
  void AddTo(JsonObject& object, const std::string& name) const;
  // For a person: the JSON or else the bytes, as Printable() gives them.
  std::string ToText(size_t most = SIZE_MAX) const;
};

// The application whose schema explains a payload.
struct Receiver {
  static Receiver At(const std::string& application, const std::string& node);
  static Receiver Of(const admin::MessageReport& report);

  std::string address;
  // The node to ask for the schema.
  std::string informant;
};

// Decodes payloads with the schemas that the broker keeps, and fetches each of those once.
class PayloadDecoder {
 public:
  explicit PayloadDecoder(Admin admin);
  ~PayloadDecoder();

  // For those whom a payload is meant for: a call's request or a typed event, and a reply.
  Payload Request(const Receiver& receiver, const std::string& method, const std::string& bytes);
  Payload Reply(const Receiver& receiver, const std::string& method, const std::string& bytes);

  // For onlookers. Sensitive fields are masked, and bytes that may hold one and do not decode are hidden.
  Payload Masked(const admin::MessageReport& report);
  Payload MaskedReply(const Receiver& receiver, const std::string& method, const std::string& bytes);
  Payload Masked(const Receiver& owner, const wire::State& state);

 private:
  // Both are null if the type is unknown.
  struct Type {
    Schema* schema = nullptr;
    const google::protobuf::Descriptor* descriptor = nullptr;

    Payload Decode(const std::string& bytes) const;
    Payload Mask(const std::string& bytes) const;
  };
  enum class Side : uint8_t { kRequest, kReply };

  Type TypeOf(const Receiver& receiver, const std::string& method, Side side);
  Type Named(const Receiver& receiver, const std::string& name);
  Schema* SchemaOf(const Receiver& receiver);

  Admin admin_;
  // Null where the broker has none.
  std::map<std::string, std::unique_ptr<Schema>> schemas_;
};

}  // namespace waybill::view
