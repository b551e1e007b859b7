#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace waybill::internal {

// Encodes a request, reply or event. INVALID_ARGUMENT if it lacks a required field, on which protobuf
// itself would abort or write something that nobody can parse.
absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message);

}  // namespace waybill::internal
