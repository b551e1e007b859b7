#include "broker/gateways/endpoints/json_payloads.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"

namespace waybill::endpoints {
namespace {

absl::Status WaitsForSchema(const std::string& application, const std::string& missing) {
  return wire::AsHeld(absl::FailedPreconditionError(
      absl::StrCat("the webhook takes JSON, and no schema has ", missing,
                   "; give it with `proto` or `waybill schema add ", application, "`")));
}

absl::StatusOr<std::string> JsonOrError(const MessageType& type, const std::string& what,
                                        const std::string& value) {
  if (std::optional<std::string> json = type.ToJson(value)) return *std::move(json);
  return absl::InvalidArgumentError(absl::StrCat(what, " is not a ", type.name(), " that JSON can express"));
}

}  // namespace

std::string EventTypeOf(const wire::Message& message) {
  const std::string& name = message.method();
  return name.starts_with(wire::kEventMethodPrefix) ? name.substr(wire::kEventMethodPrefix.size()) : "";
}

absl::StatusOr<JsonPayload> PayloadAsJson(TypeFinder& types, const std::string& application,
                                          const wire::Message& message) {
  if (const std::string type = EventTypeOf(message); !type.empty()) {
    absl::StatusOr<std::string> json = ValueAsJson(types, application, "the event", type, message.payload());
    if (!json.ok()) return json.status();
    return JsonPayload{.json = *std::move(json)};
  }
  const std::optional<MethodTypes> found = types.FindMethod(application, message.method());
  if (!found) {
    const std::string missing = "the method " + wire::Quoted(message.method());
    if (!types.HasSchema(application)) return WaitsForSchema(application, missing);
    return absl::UnimplementedError(absl::StrCat("the schema of ", application, " lacks ", missing));
  }
  absl::StatusOr<std::string> json = JsonOrError(found->request, "the request", message.payload());
  // The continuation of a failed request has no payload, even if its type has required fields.
  if (!json.ok() && message.request_status().code() != 0) json = std::string("{}");
  if (!json.ok()) return json.status();
  return JsonPayload{.json = *std::move(json), .reply_type = found->reply};
}

absl::StatusOr<std::string> ValueAsJson(TypeFinder& types, const std::string& application,
                                        const std::string& what, const std::string& type,
                                        const std::string& value) {
  if (const std::optional<MessageType> found = types.FindType(application, type))
    return JsonOrError(*found, what, value);
  return WaitsForSchema(application, absl::StrCat("the type ", wire::Quoted(type), " of ", what));
}

}  // namespace waybill::endpoints
