#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/view/json.h"
#include "waybill/admin.h"

namespace waybill::view {

class Schema;

// A request or a reply, and what it says if its type is known.
struct Payload {
  std::string_view bytes;
  std::optional<std::string> json{};

  // Adds one field: NAME with the JSON, or else NAME_text, or else NAME_base64.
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

  // A call's request, or a typed event.
  Payload Request(const Receiver& receiver, const std::string& method, const std::string& bytes);
  Payload Reply(const Receiver& receiver, const std::string& method, const std::string& bytes);
  // `type` is a message's full name.
  Payload Value(const Receiver& receiver, const std::string& type, const std::string& bytes);

 private:
  enum class Side : uint8_t { kRequest, kReply };

  Payload Decode(const Receiver& receiver, const std::string& method, Side side, const std::string& bytes);
  Schema* SchemaOf(const Receiver& receiver);

  Admin admin_;
  // Null where the broker has none.
  std::map<std::string, std::unique_ptr<Schema>> schemas_;
};

}  // namespace waybill::view
