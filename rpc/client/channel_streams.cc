// The part of Channel that starts streaming calls.
#include <utility>

#include "rpc/client/direct_stream.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/status.h"
#include "waybill/channel.h"

namespace waybill {
namespace {

absl::Status NoStoredReplies() {
  return wire::With(absl::UnimplementedError("a streaming call is direct"), wire::DID_NOT_RUN);
}

}  // namespace

std::shared_ptr<internal::CallerStream> Channel::OpenDirect(RawCall call, Streaming streaming,
                                                            const CallOptions& options) const {
  if (!client_) return internal::RefusedStream(absl::FailedPreconditionError("this proxy has no client"));
  return internal::OpenDirectStream(*client_, to_, std::move(call), streaming, options);
}

std::shared_ptr<internal::CallerStream> Channel::OpenReplies(TypedCall call,
                                                             const CallOptions& options) const {
  absl::StatusOr<std::string> payload = internal::EncodePayload(call.request);
  if (!payload.ok()) return internal::RefusedStream(payload.status());
  if (options.delivery.value_or(call.delivery) != Delivery::kDirect)
    return internal::RefusedStream(NoStoredReplies());
  CallOptions amended = options;
  if (amended.tenant.empty()) amended.tenant = std::move(call.tenant);
  return OpenDirect({.method = call.method, .payload = *std::move(payload)}, Streaming::kServer, amended);
}

absl::StatusOr<MessageId> Channel::PostForReplies(TypedCall /*call*/, const CallOptions& /*options*/) const {
  return NoStoredReplies();
}

}  // namespace waybill
