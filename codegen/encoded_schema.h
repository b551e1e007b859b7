// Schemas as an encoded google.protobuf.FileDescriptorSet, in which each file follows its imports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"

namespace waybill::codegen {

// Encodes the files and all that they import.
std::string EncodeSchema(const std::vector<const google::protobuf::FileDescriptor*>& files);

// Builds the set's files in `pool`, and returns those that no library provides. The set may be untrusted:
// it is checked against schema_limits.h.
absl::StatusOr<std::vector<const google::protobuf::FileDescriptor*>> DecodeSchema(
    std::string_view encoded, google::protobuf::DescriptorPool& pool);

}  // namespace waybill::codegen
