// Decides which fields of a payload are hidden from operators.
#pragma once

#include <cstdint>

#include "google/protobuf/descriptor.h"

namespace waybill::view {

// With kOn, masked fields and unknown fields are shown as "***". An unknown field may be a sensitive field of
// another version of the schema.
enum class Masking : uint8_t { kOff, kOn };

// Whether the field is marked (waybill.field).sensitive.
bool IsSensitive(const google::protobuf::FieldDescriptor& field);

// Whether the field is sensitive, or is one of Waybill's own that holds a user's encoded message.
bool IsMasked(const google::protobuf::FieldDescriptor& field);

// Whether a message of this type could hold a masked field, at any depth.
bool MayHoldSensitive(const google::protobuf::Descriptor& type);

}  // namespace waybill::view
