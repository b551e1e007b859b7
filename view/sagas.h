// Ended sagas as JSON and as text, and changes to sagas whose event is given in JSON.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "view/json.h"
#include "waybill/admin.h"

namespace waybill::view {

// "completed", "compensated" or "dropped".
std::string EndingName(wire::SagaEnd::Ending ending);

JsonObject EndedSagaJson(const admin::EndedSaga& saga);

// The number of changed sagas, and the skipped ones.
JsonObject SagaChangeJson(const admin::Response& response);

// The JSON of an event or a signal of this type, with its key field set to `key`.
JsonValue WithKeyField(JsonValue event, const google::protobuf::Descriptor& type, const std::string& key);

struct SagaChangeRequest {
  // Without its sagas. Its method may also be a typed event's "pkg.Type".
  admin::SagaChange change{};
  // The node that has the sagas. Empty for the broker's own, or for all of a partitioned application.
  std::string node{};
  // With none, all that are in the change's phase.
  std::vector<std::string> keys{};
  // For SEND. Its key field is set to each saga's key.
  JsonValue event = JsonObject();
};

// An event that does not fit its type is INVALID_ARGUMENT, and changes nothing.
absl::StatusOr<admin::Response> ChangeSagas(const Admin& admin, SagaChangeRequest request);

}  // namespace waybill::view
