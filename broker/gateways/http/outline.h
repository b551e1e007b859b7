#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "view/schema.h"

namespace waybill::http {

// An application's services, and the types that their methods use.
struct Outline {
  // It must not outlive the schema.
  explicit Outline(const view::Schema& schema);

  std::vector<const google::protobuf::ServiceDescriptor*> services;
  // By full name. Not the well-known types, whose JSON does not follow their fields.
  std::map<std::string, const google::protobuf::Descriptor*> messages;
  std::map<std::string, const google::protobuf::EnumDescriptor*> enums;
};

bool IsWellKnown(const google::protobuf::Descriptor& type);

// For a map, the field of its values.
const google::protobuf::FieldDescriptor& ValueOf(const google::protobuf::FieldDescriptor& field);

std::vector<std::string> NamesIn(const google::protobuf::EnumDescriptor& type);

std::string CommentOn(const auto& descriptor) {
  google::protobuf::SourceLocation place;
  if (!descriptor.GetSourceLocation(&place)) return "";
  return std::string(absl::StripAsciiWhitespace(place.leading_comments.empty() ? place.trailing_comments
                                                                               : place.leading_comments));
}

}  // namespace waybill::http
