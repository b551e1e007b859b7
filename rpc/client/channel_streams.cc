// The part of Channel that starts streaming calls.
#include <utility>

#include "rpc/client/direct_stream.h"
#include "rpc/client/stored_replies.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/status.h"
#include "waybill/channel.h"

namespace waybill {

std::shared_ptr<internal::CallerStream> Channel::OpenDirect(RawCall call, Streaming streaming,
                                                            const CallOptions& options) const {
  if (!client_) return internal::RefusedStream(absl::FailedPreconditionError("this proxy has no client"));
  return internal::OpenDirectStream(*client_, to_, std::move(call), streaming, options);
}

std::shared_ptr<internal::CallerStream> Channel::OpenReplies(TypedCall call,
                                                             const CallOptions& options) const {
  if (client_ && options.delivery.value_or(call.delivery) != Delivery::kDirect) {
    const absl::StatusOr<MessageId> accepted = PostForReplies(std::move(call), options);
    return internal::ReadStoredReplies(*client_, accepted, 0,
                                       options.timeout.value_or(absl::InfiniteDuration()));
  }
  absl::StatusOr<std::string> payload = internal::EncodePayload(call.request);
  if (!payload.ok()) return internal::RefusedStream(payload.status());
  CallOptions amended = options;
  if (amended.tenant.empty()) amended.tenant = std::move(call.tenant);
  return OpenDirect({.method = call.method, .payload = *std::move(payload)}, Streaming::kServer, amended);
}

absl::StatusOr<MessageId> Channel::PostForReplies(TypedCall call, const CallOptions& options) const {
  if (!client_)
    return wire::With(absl::FailedPreconditionError("this proxy has no client"), wire::DID_NOT_RUN);
  absl::StatusOr<std::string> payload = internal::EncodePayload(call.request);
  if (!payload.ok()) return wire::With(payload.status(), wire::DID_NOT_RUN);
  CallOptions amended = options;
  if (amended.key.empty()) amended.key = std::move(call.key);
  if (amended.tenant.empty()) amended.tenant = std::move(call.tenant);
  if (!amended.timeout) amended.timeout = options_.timeout;
  return internal::PostForStoredReplies(*client_, to_,
                                        {.method = call.method, .payload = *std::move(payload)}, amended);
}

}  // namespace waybill
