// A message to ProtoJSON, through reflection. The converter of Protocol Buffers 3.21 is not used, because it
// shows fields that are not set and leaves out some that are.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "view/masking.h"

namespace waybill::view::protojson {

// Bounds the JSON together with the content of every Any. A small payload can have a very large JSON form,
// because each message in it is printed with its field names and default values.
inline constexpr size_t kMaxOutputBytes = size_t{256} << 20;

// Returns one line, by the rules in docs/json.md. The error is INVALID_ARGUMENT if the message holds a value
// that JSON cannot express, or is past a limit.
absl::StatusOr<std::string> Print(const google::protobuf::Message& message, Masking masking);

}  // namespace waybill::view::protojson
