#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/server/broker.h"

namespace google::protobuf {
class Descriptor;
class Message;
class MethodDescriptor;
}  // namespace google::protobuf

namespace waybill::view {
class Schema;
struct JsonValue;
}  // namespace waybill::view

namespace waybill::endpoints {

// A type of message in an application's schema, which this keeps alive.
struct MessageType {
  std::string name() const;
  // Nothing if the payload is not of this type, or has no JSON form.
  std::optional<std::string> ToJson(const std::string& payload) const;
  // Gives the encoded message. The error names the field.
  absl::StatusOr<std::string> FromJson(const view::JsonValue& json) const;
  // The message must not outlive this.
  absl::StatusOr<std::unique_ptr<google::protobuf::Message>> Decode(const std::string& payload) const;

  std::shared_ptr<view::Schema> schema{};
  const google::protobuf::Descriptor* descriptor = nullptr;
};

struct MethodTypes {
  MessageType request{};
  MessageType reply{};
  const google::protobuf::MethodDescriptor* descriptor = nullptr;
};

// Looks types up in the schemas of the broker's catalog. It prefers the schema of the application at
// `address`, and else takes that of any application in the network.
class TypeFinder {
 public:
  explicit TypeFinder(server::Broker& broker) : broker_(broker) {}

  // `name` is "pkg.Type".
  std::optional<MessageType> FindType(const std::string& address, const std::string& name);
  // `name` is "pkg.Service/Method".
  std::optional<MethodTypes> FindMethod(const std::string& address, const std::string& name);
  // Whether this node's application of that name has a schema.
  bool HasSchema(const std::string& application);

 private:
  using EncodedSchema = std::shared_ptr<const wire::Schema>;

  // False while there is no catalog.
  bool Refresh();
  // The schema that declares a message or method of this full name, or null.
  std::shared_ptr<view::Schema> SchemaWith(const std::string& address, const std::string& symbol);
  std::shared_ptr<view::Schema> Search(const std::string& address, const std::string& symbol);
  std::shared_ptr<view::Schema> Decoded(const EncodedSchema& encoded);

  server::Broker& broker_;
  std::shared_ptr<const core::Catalog> catalog_;
  // Null for one that does not decode.
  std::map<EncodedSchema, std::shared_ptr<view::Schema>> decoded_;
  // The results of Search() for `catalog_`.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<view::Schema>> found_;
};

}  // namespace waybill::endpoints
