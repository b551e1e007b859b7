#pragma once

#include <map>
#include <string>

#include "google/protobuf/descriptor.pb.h"

namespace waybill::endpoints {

using FilesByName = std::map<std::string, google::protobuf::FileDescriptorProto>;

inline std::string FullName(const std::string& scope, const std::string& name) {
  return scope.empty() ? name : scope + "." + name;
}

// Calls visit(message, full_name) for each message in a list, and then for those nested in it.
template <typename Visit>
void ForEachMessage(google::protobuf::RepeatedPtrField<google::protobuf::DescriptorProto>& messages,
                    const std::string& scope, const Visit& visit) {
  for (google::protobuf::DescriptorProto& message : messages) {
    const std::string name = FullName(scope, message.name());
    visit(message, name);
    ForEachMessage(*message.mutable_nested_type(), name, visit);
  }
}

template <typename Visit>
void ForEachMessage(google::protobuf::FileDescriptorProto& file, const Visit& visit) {
  ForEachMessage(*file.mutable_message_type(), file.package(), visit);
}

}  // namespace waybill::endpoints
