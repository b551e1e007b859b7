#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "view/schema.h"

namespace waybill::http {

// An application's services, and the types that their methods use.
struct SchemaIndex {
  // It must not outlive the schema.
  explicit SchemaIndex(const view::Schema& schema);

  std::vector<const google::protobuf::ServiceDescriptor*> services;
  // By full name. The well-known types are left out, since their JSON does not follow their fields.
  std::map<std::string, const google::protobuf::Descriptor*> messages;
  std::map<std::string, const google::protobuf::EnumDescriptor*> enums;
};

bool IsWellKnown(const google::protobuf::Descriptor& type);

// The value field of a map, and otherwise the field itself.
const google::protobuf::FieldDescriptor& ValueField(const google::protobuf::FieldDescriptor& field);

std::vector<std::string> ValueNames(const google::protobuf::EnumDescriptor& type);

std::string CommentOn(const auto& descriptor) {
  google::protobuf::SourceLocation place;
  if (!descriptor.GetSourceLocation(&place)) return "";
  return std::string(absl::StripAsciiWhitespace(place.leading_comments.empty() ? place.trailing_comments
                                                                               : place.leading_comments));
}

}  // namespace waybill::http
