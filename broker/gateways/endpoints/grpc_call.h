#pragma once

#include <memory>
#include <string>

#include "broker/gateways/endpoints/courier.h"
#include "broker/gateways/endpoints/headers.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace waybill::endpoints {

// How far one call got.
struct GrpcExchange {
  // Some of the request may have left.
  bool sent = false;
  // With the server's details as payloads.
  absl::Status status{};
  std::string reply{};
  wire::ReplyMetadata metadata{};
  // When the server wants to be called again.
  absl::Duration pushback{};
};

// Sends one request to "pkg.Service/Method", and blocks until the call has ended.
GrpcExchange CallUnary(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
                       const std::string& request, const HeaderList& headers, absl::Duration timeout,
                       const GiveUp& give_up);

}  // namespace waybill::endpoints
