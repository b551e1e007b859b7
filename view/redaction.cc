#include "view/redaction.h"

#include <memory>
#include <vector>

#include "view/json_value.h"
#include "view/masking.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

class Redactor {
 public:
  explicit Redactor(Schema& schema) : schema_(schema) {}

  std::optional<std::string> Redact(const pb::Descriptor& type, const std::string& payload, size_t depth) {
    const std::unique_ptr<pb::Message> message = schema_.New(type);
    if (depth > kMaxJsonDepth || !message->ParsePartialFromString(payload)) return std::nullopt;
    message->DiscardUnknownFields();
    ClearFields(*message, depth);
    return message->SerializePartialAsString();
  }

 private:
  void ClearFields(pb::Message& message, size_t depth) {
    if (message.GetDescriptor()->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY)
      return ClearAny(message, depth);
    const pb::Reflection& reflection = *message.GetReflection();
    std::vector<const pb::FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const pb::FieldDescriptor* field : fields) {
      if (IsMasked(*field)) {
        reflection.ClearField(&message, field);
      } else if (field->message_type() != nullptr && !field->is_repeated()) {
        ClearFields(*reflection.MutableMessage(&message, field), depth + 1);
      } else if (field->message_type() != nullptr) {
        for (int i = 0; i < reflection.FieldSize(message, field); ++i)
          ClearFields(*reflection.MutableRepeatedMessage(&message, field, i), depth + 1);
      }
    }
  }

  // A value of an unknown type is left out.
  void ClearAny(pb::Message& any, size_t depth) {
    const pb::Reflection& reflection = *any.GetReflection();
    const pb::FieldDescriptor* url = any.GetDescriptor()->FindFieldByName("type_url");
    const pb::FieldDescriptor* value = any.GetDescriptor()->FindFieldByName("value");
    if (!IsSingleString(url) || !IsSingleString(value)) return any.Clear();
    const std::string name = reflection.GetString(any, url);
    const pb::Descriptor* type = schema_.FindType(name.substr(name.rfind('/') + 1));
    const std::optional<std::string> redacted =
        type == nullptr ? std::nullopt : Redact(*type, reflection.GetString(any, value), depth + 1);
    reflection.SetString(&any, value, redacted.value_or(""));
  }

  // A schema can bring its own google.protobuf.Any.
  static bool IsSingleString(const pb::FieldDescriptor* field) {
    return field != nullptr && !field->is_repeated() &&
           field->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING;
  }

  Schema& schema_;
};

}  // namespace

std::optional<std::string> WithoutSensitiveFields(Schema& schema, const pb::Descriptor& type,
                                                  const std::string& payload) {
  return Redactor(schema).Redact(type, payload, /*depth=*/0);
}

}  // namespace waybill::view
