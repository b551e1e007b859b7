#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker/config/config.h"
#include "broker/gateways/common/gateway.h"
#include "broker/gateways/metrics/metrics.h"

namespace waybill::http {

// Serves the JSON API, the metrics and the console, until it is destroyed.
class Server {
 public:
  struct Parts {
    gateway::Gateway& gateway;
    const metrics::Metrics& metrics;
    std::function<void(core::Severity, const std::string&)> log;
  };

  // `address` is HOST:PORT; port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(const std::string& address,
                                                        const config::Config& config, Parts parts);
  virtual ~Server() = default;

  // Such as "http://127.0.0.1:10906".
  virtual std::string url() const = 0;
  // Applies a change of the configuration file.
  virtual void Reload(const config::Config& config) = 0;
};

}  // namespace waybill::http
