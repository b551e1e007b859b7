#pragma once

#include <memory>

#include "broker/gateway/gateway.h"

namespace waybill::plain_grpc {

// Answers plain gRPC calls on the broker's own port, until it is destroyed.
class Front {
 public:
  static std::unique_ptr<Front> Open(gateway::Gateway& gateway);
  virtual ~Front() = default;
};

}  // namespace waybill::plain_grpc
