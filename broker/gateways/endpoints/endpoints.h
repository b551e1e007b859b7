#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker/server/broker.h"

namespace waybill::endpoints {

// Delivers messages to the gRPC servers and webhooks of the node's applications, until it is destroyed. All
// of them share one thread, and a second for gRPC's completion queue. It must be destroyed before the broker.
class Endpoints {
 public:
  using Log = std::function<void(core::Severity, const std::string&)>;

  // Waits up to a second for the first probes, so that a direct call right after it finds the endpoints that
  // are up. If it cannot start its thread, it logs that and returns null.
  static std::unique_ptr<Endpoints> Start(server::Broker& broker, const Log& log);
  // Gives the requests under way five seconds to finish.
  virtual ~Endpoints() = default;
};

}  // namespace waybill::endpoints
