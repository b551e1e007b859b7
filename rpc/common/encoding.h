#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "waybill/event.h"

namespace waybill::internal {

// Encodes a message that may lack required fields. Maps are written in the order of their keys, so that equal
// messages give equal bytes in every process: the broker compares the bytes under an idempotency key.
absl::StatusOr<std::string> EncodePartial(const google::protobuf::MessageLite& message);

// The same for a request, reply or event. INVALID_ARGUMENT if it lacks a required field, on which protobuf
// itself would abort or write something that nobody can parse.
absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message);

// The value of the field marked (waybill.field).key, as a generated proxy would read it. Empty if none is.
std::string KeyFieldOf(const google::protobuf::Message& message);
// The same for (waybill.field).tenant.
std::string TenantFieldOf(const google::protobuf::Message& message);

}  // namespace waybill::internal
