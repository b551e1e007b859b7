#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker/server/broker.h"

namespace waybill::endpoints {

// Keeps an instance running for each endpoint of the node's applications, until it is destroyed.
class Endpoints {
 public:
  using Log = std::function<void(core::Severity, const std::string&)>;

  static std::unique_ptr<Endpoints> Start(server::Broker& broker, Log log);
  virtual ~Endpoints() = default;
};

}  // namespace waybill::endpoints
