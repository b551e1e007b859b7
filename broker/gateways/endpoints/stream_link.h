#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "waybill/wire.pb.h"

namespace waybill::endpoints {

// Carries the parts of one streaming call between the Instance and the call to the server. StreamPart in
// wire.proto states the rules. Each side sets the function with which it takes the other's parts.
struct StreamLink {
  wire::Streaming streaming = wire::UNARY;
  // All of a call's parts come before its outcome.
  std::function<void(wire::StreamPart)> to_caller{};
  // Null if the call was not started.
  std::function<void(wire::StreamPart)> to_server{};
  // For a persistent call: how many replies its earlier attempts have stored.
  std::optional<uint64_t> stored_replies{};
};

}  // namespace waybill::endpoints
