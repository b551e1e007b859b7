// Typed payloads as the JSON that a webhook gets.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/type_finder.h"
#include "waybill/message.pb.h"

namespace waybill::endpoints {

inline constexpr const char* kJsonContentType = "application/json";

struct JsonPayload {
  std::string json{};
  // Absent for an event.
  std::optional<MessageType> reply_type{};
};

// "pkg.Type" for a typed event, and else empty.
std::string EventTypeOf(const wire::Message& message);

// For a typed call or event to `application`. The errors are those that NotConverted() takes: the message is
// held while a schema is missing.
absl::StatusOr<JsonPayload> PayloadAsJson(TypeFinder& types, const std::string& application,
                                          const wire::Message& message);

// The same for a value of the type "pkg.Type". `what` names it in the error.
absl::StatusOr<std::string> ValueAsJson(TypeFinder& types, const std::string& application,
                                        const std::string& what, const std::string& type,
                                        const std::string& value);

}  // namespace waybill::endpoints
