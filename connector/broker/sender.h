#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connector/broker/access.h"
#include "connector/parcel.h"

namespace waybill::connector {

// One destination for all of a flow's parcels.
struct FixedRoute {
  std::string destination{};
  // Empty for raw messages.
  std::string method{};
  // If set, no two parcels of this origin have the same id, so that it serves as an idempotency key.
  std::optional<std::string> origin_of_ids{};
};

// Sends persistent messages as `application`, to where each parcel says or else along `route`. With a method,
// the payload is the request as JSON. A parcel is delivered once the broker has accepted it.
absl::StatusOr<std::unique_ptr<Sink>> OpenSender(const BrokerAccess& broker, const std::string& application,
                                                 std::optional<FixedRoute> route = std::nullopt);

}  // namespace waybill::connector
