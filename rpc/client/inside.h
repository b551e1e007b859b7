#pragma once

#include <memory>
#include <string>

namespace grpc {
class Channel;
}  // namespace grpc

namespace waybill::internal {

// How a part of the broker's own process connects to it. By default, a client is outside.
struct Inside {
  std::shared_ptr<grpc::Channel> channel{};
  // For the Hello.
  std::string account{};
  std::string description{};
};

}  // namespace waybill::internal
