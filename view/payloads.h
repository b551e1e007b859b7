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

// A request, reply or state, with its JSON if its type is known and it has a JSON form.
struct Payload {
  std::string_view bytes;
  std::optional<std::string> json{};
  // The size of bytes that are left out, because they may hold a sensitive field.
  size_t hidden_bytes = 0;

  // Adds one field: NAME with the JSON, or else NAME_hidden_bytes, NAME_text or NAME_base64.
  void AddTo(JsonObject& object, const std::string& name) const;
  // Returns the JSON, or else the bytes, escaped by Printable().
  std::string ToText(size_t max_length = SIZE_MAX) const;
};

// The application whose schema describes a payload.
struct Receiver {
  static Receiver At(const std::string& application, const std::string& node);
  static Receiver Of(const admin::MessageReport& report);

  std::string address;
  // The node to ask for the schema.
  std::string schema_node;
};

// Decodes payloads with the schemas that the broker keeps, and fetches each of those once.
class PayloadDecoder {
 public:
  explicit PayloadDecoder(Admin admin);
  ~PayloadDecoder();

  // These mask nothing, and are for a payload's own recipient. Request() also decodes typed events.
  Payload Request(const Receiver& receiver, const std::string& method, const std::string& bytes);
  Payload Reply(const Receiver& receiver, const std::string& method, const std::string& bytes);

  // These are for operators. They mask sensitive fields, and hide a payload that may hold one and has no
  // JSON form.
  Payload Masked(const admin::MessageReport& report);
  Payload MaskedRequest(const Receiver& receiver, const std::string& method, const std::string& payload,
                        bool is_json);
  Payload MaskedReply(const Receiver& receiver, const std::string& method, const std::string& bytes);
  Payload Masked(const Receiver& owner, const wire::State& state);

  // An empty request of the method or typed event, which must not outlive the decoder. Null if the type is
  // unknown.
  std::unique_ptr<google::protobuf::Message> NewRequest(const Receiver& receiver, const std::string& method);

  // Both are null if the type is unknown.
  struct Type {
    Schema* schema = nullptr;
    const google::protobuf::Descriptor* descriptor = nullptr;

    Payload Decode(const std::string& bytes) const;
    Payload Mask(const std::string& bytes) const;
  };
  enum class Side : uint8_t { kRequest, kReply };

  Type TypeOf(const Receiver& receiver, const std::string& method, Side side);
  Type FindType(const Receiver& receiver, const std::string& name);

 private:
  Schema* SchemaOf(const Receiver& receiver);

  Admin admin_;
  // Schemas by address. An entry is null if the broker has no schema for that address.
  std::map<std::string, std::unique_ptr<Schema>> schemas_;
};

}  // namespace waybill::view
