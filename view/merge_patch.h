// JSON merge patches, as in RFC 7396.
#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "view/json_value.h"

namespace waybill::view {

void MergePatch(const JsonValue& patch, JsonValue& target);

// Patches a message as an operator sees it. A field may go by either of its names, and "***" keeps the masked
// value in that place. Unknown fields stay too.
//
// The error is INVALID_ARGUMENT, and holds no field's value. The message is then as it was.
absl::Status MergePatch(const JsonValue& patch, google::protobuf::Message& message);

}  // namespace waybill::view
