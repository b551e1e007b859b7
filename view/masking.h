// Keeps fields that are marked (waybill.field).sensitive from onlookers.
#pragma once

#include <optional>
#include <string>

#include "google/protobuf/descriptor.h"

namespace waybill::view {

bool IsSensitive(const google::protobuf::FieldDescriptor& field);

// Whether such a field could be in a message of this type, at any depth.
bool MayHoldSensitive(const google::protobuf::Descriptor& type);

// A message's JSON, with "***" as the value of each such field. Nothing if it is past the limits of
// JsonValue.
std::optional<std::string> MaskSensitive(const google::protobuf::Descriptor& type, const std::string& json);

}  // namespace waybill::view
