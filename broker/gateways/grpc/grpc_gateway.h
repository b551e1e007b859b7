#pragma once

#include <memory>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/limits.h"

namespace waybill::plain_grpc {

// Answers plain gRPC calls on the broker's own port, until it is destroyed.
class GrpcGateway {
 public:
  static std::unique_ptr<GrpcGateway> Open(gateway::Gateway& gateway, const Limits& limits = {});
  // Gives the calls under way a moment, and ends the rest with UNAVAILABLE.
  virtual ~GrpcGateway() = default;
};

}  // namespace waybill::plain_grpc
