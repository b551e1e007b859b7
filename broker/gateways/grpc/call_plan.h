#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/common/gateway.h"
#include "rpc/transport/incoming_call.h"

namespace waybill::plain_grpc {

// What a plain gRPC call becomes, as far as is known before its request has come.
struct CallPlan {
  core::Account account{};
  std::string source{};
  Address to{};
  // "pkg.Service/Method".
  std::string method{};
  // Known only from the schema.
  Streaming streaming = Streaming::kNone;
  // With the delivery rule always set.
  CallOptions options{};
  // Whether the broker keeps a queued call's result, and whether the caller waits for it.
  bool has_result = true;
  bool waits_for_result = true;
  // For stored replies: the earlier call whose replies to read, if any, and the number to go on from.
  std::optional<MessageId> stream{};
  uint64_t after = 0;
  // Null if the method's schema is not known. The descriptor belongs to the schema.
  std::shared_ptr<view::Schema> schema{};
  const google::protobuf::MethodDescriptor* descriptor = nullptr;

  bool is_direct() const { return options.delivery == Delivery::kDirect; }
};

// Authenticates the caller, and decides from the metadata, the settings and the schema. May block.
absl::StatusOr<CallPlan> PlanCall(gateway::Gateway& gateway, const transport::IncomingCall& incoming);

// Takes the key and the tenant from the request's fields, unless the metadata has given them.
absl::Status AddKeyAndTenant(const std::string& request, CallPlan& plan);

// UNIMPLEMENTED, for a call that was taken for unary. `evidence` is what shows that it streams.
absl::Status NotUnary(const CallPlan& plan, const std::string& evidence);

absl::Status NoRequestError(absl::Duration waited);

}  // namespace waybill::plain_grpc
