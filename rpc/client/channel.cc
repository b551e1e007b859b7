#include "waybill/channel.h"

#include "rpc/client/connection.h"
#include "rpc/common/encoding.h"

namespace waybill {

using internal::CallState;

std::shared_ptr<internal::CallState> Channel::Begin(TypedCall call, const CallOptions& options,
                                                    bool await) const {
  if (!client_) return CallState::Refused(absl::FailedPreconditionError("this proxy has no client"));
  absl::StatusOr<std::string> payload = internal::EncodePayload(call.request);
  if (!payload.ok()) return CallState::Refused(payload.status());

  RawCall raw{.method = call.method,
              .payload = *std::move(payload),
              .wants_result = !call.one_way,
              .delivery = options_.delivery.value_or(call.delivery)};
  if (!await && raw.delivery == Delivery::kDirect) raw.delivery = Delivery::kPersistent;

  internal::Connection& connection = *client_->connection_;
  if (call.key.empty() && call.tenant.empty() && !options_.timeout)
    return connection.Start(to_, std::move(raw), options, await);
  CallOptions amended = options;
  if (amended.key.empty()) amended.key = std::move(call.key);
  if (amended.tenant.empty()) amended.tenant = std::move(call.tenant);
  if (!amended.timeout) amended.timeout = options_.timeout;
  return connection.Start(to_, std::move(raw), amended, await);
}

internal::RawResult Channel::Finish(const std::shared_ptr<CallState>& call) const {
  return client_ ? client_->connection_->Finish(call) : call->AwaitResult(absl::ZeroDuration());
}

absl::StatusOr<MessageId> Channel::Accept(TypedCall call, const CallOptions& options) const {
  const auto state = Begin(std::move(call), options, /*await=*/false);
  if (const internal::RawResult result = Finish(state); !result.ok()) return result.status();
  return state->id();
}

}  // namespace waybill
