// ProtoJSON to a message, through reflection. The converter of Protocol Buffers 3.21 is not used, because it
// drops or changes several kinds of input that it should refuse.
#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "view/json_value.h"

namespace waybill::view::protojson {

// Fills an empty message by the rules in docs/json.md. Map entries are added in the order of their keys, and
// the content of an Any is encoded deterministically.
//
// The error is INVALID_ARGUMENT. It starts with the path of the field, and holds no field's value.
absl::Status Parse(const JsonValue& json, google::protobuf::Message& message);

// The same, but it also takes the "@unknown_fields" that Print() writes.
absl::Status ParseWithUnknownFields(const JsonValue& json, google::protobuf::Message& message);

}  // namespace waybill::view::protojson
