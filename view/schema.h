#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/dynamic_message.h"
#include "view/json_value.h"
#include "view/masking.h"
#include "waybill/admin.h"

namespace waybill::view {

// Converts a message to JSON, as docs/json.md describes. Masks nothing.
absl::StatusOr<std::string> ProtoJson(const google::protobuf::Message& message);

// Services that this program was not compiled with, and their messages to and from JSON. Thread-safe.
class Schema {
 public:
  // Fetches what the application's instances last hosted. NOT_FOUND if none ever hosted a service.
  // `node` is the one to ask, if not the broker's own.
  static absl::StatusOr<std::unique_ptr<Schema>> Fetch(const Admin& admin, const Address& address,
                                                       const std::string& node = "");
  static absl::StatusOr<std::unique_ptr<Schema>> Hosted(const wire::Schema& hosted);
  // Takes every service of an encoded google.protobuf.FileDescriptorSet.
  static absl::StatusOr<std::unique_ptr<Schema>> Decode(std::string_view descriptor_set);
  // Has only the services that every instance hosts.
  static absl::StatusOr<std::unique_ptr<Schema>> BuiltIn();

  const google::protobuf::DescriptorPool& pool() const { return pool_; }
  const std::vector<std::string>& services() const { return services_; }
  // Returns an empty message, which must not outlive the schema.
  std::unique_ptr<google::protobuf::Message> New(const google::protobuf::Descriptor& type) {
    return std::unique_ptr<google::protobuf::Message>(factory_.GetPrototype(&type)->New());
  }

  // `name` is "pkg.Service/Method". The error names the nearest known service or method.
  absl::StatusOr<const google::protobuf::MethodDescriptor*> FindMethod(std::string_view name) const;

  // Returns null if the type is in none of the files.
  const google::protobuf::Descriptor* FindType(const std::string& name) const {
    return pool_.FindMessageTypeByName(name);
  }

  // The message must not outlive the schema. The error is INVALID_ARGUMENT, with the path of the field.
  absl::StatusOr<std::unique_ptr<google::protobuf::Message>> FromJson(
      const google::protobuf::Descriptor& type, const std::string& json);
  absl::StatusOr<std::unique_ptr<google::protobuf::Message>> FromJson(
      const google::protobuf::Descriptor& type, const JsonValue& json);
  // Returns one line, or nothing if the payload is not of this type or holds a value that JSON cannot
  // express.
  std::optional<std::string> ToJson(const google::protobuf::Descriptor& type, const std::string& payload,
                                    Masking masking = Masking::kOff);

 private:
  Schema() = default;

  google::protobuf::DescriptorPool pool_;
  google::protobuf::DynamicMessageFactory factory_;
  std::vector<std::string> services_;
};

bool IsBuiltInMethod(std::string_view name);

}  // namespace waybill::view
