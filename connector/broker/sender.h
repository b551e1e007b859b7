#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connector/broker/access.h"
#include "connector/message.h"

namespace waybill::connector {

// One destination for all of a flow's messages.
struct FixedRoute {
  std::string destination{};
  // Empty for raw messages.
  std::string method{};
  // If set, message ids are unique within this scope, and together the two make the idempotency key.
  std::optional<std::string> id_scope{};
};

// Sends persistent messages as `application`, to where each message says or else along `route`. With a
// method, the payload is the request as JSON. A message is delivered once the broker has accepted it.
absl::StatusOr<std::unique_ptr<Sink>> OpenSender(const BrokerAccess& broker, const std::string& application,
                                                 std::optional<FixedRoute> route, const FlowContext& context);

}  // namespace waybill::connector
