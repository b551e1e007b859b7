// The messages of endpoint.proto as the JSON that an atomic webhook gets and gives.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/atomic_answer.h"

namespace waybill::endpoints {

// The payload is that of `message`. The errors are those of PayloadAsJson().
absl::StatusOr<std::string> RequestAsJson(const endpoint::Request& request, const wire::Message& message,
                                          TypeFinder& types, const std::string& application);

// Encodes the payloads and the state. An error names the field. MoveAnswerInto() checks the rest.
absl::StatusOr<endpoint::Answer> AnswerFromJson(const std::string& body, const AnswerContext& context);

}  // namespace waybill::endpoints
