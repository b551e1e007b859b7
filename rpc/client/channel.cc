#include "waybill/channel.h"

#include "rpc/client/connection.h"
#include "rpc/client/encoding.h"
#include "rpc/wire/status.h"

namespace waybill {
namespace {

std::shared_ptr<internal::CallState> Refused(const absl::Status& why) {
  auto call = std::make_shared<internal::CallState>(internal::CallState::Kind::kDirect,
                                                    std::weak_ptr<internal::Connection>());
  internal::EndedCalls none;
  call->Finish(wire::With(why, wire::DID_NOT_RUN), none);
  return call;
}

}  // namespace

std::shared_ptr<internal::CallState> Channel::Begin(TypedCall call, const CallOptions& options,
                                                    bool await) const {
  if (!client_) return Refused(absl::FailedPreconditionError("this proxy has no client"));
  absl::StatusOr<std::string> payload = internal::EncodePayload(call.request);
  if (!payload.ok()) return Refused(payload.status());

  RawCall raw{.method = call.method,
              .payload = *std::move(payload),
              .wants_result = !call.one_way,
              .delivery = options_.delivery.value_or(call.delivery)};
  if (!await && raw.delivery == Delivery::kDirect) raw.delivery = Delivery::kPersistent;

  internal::Connection& connection = *client_->connection_;
  if (call.key.empty() && !options_.timeout) return connection.Start(to_, std::move(raw), options, await);
  CallOptions amended = options;
  if (amended.key.empty()) amended.key = std::move(call.key);
  if (!amended.timeout) amended.timeout = options_.timeout;
  return connection.Start(to_, std::move(raw), amended, await);
}

internal::RawResult Channel::Finish(const std::shared_ptr<internal::CallState>& call,
                                    const CallOptions& options) const {
  if (!client_) return call->AwaitResult(absl::ZeroDuration());
  internal::Connection& connection = *client_->connection_;
  return connection.Finish(call,
                           options.timeout.value_or(options_.timeout.value_or(connection.options().timeout)));
}

absl::StatusOr<MessageId> Channel::Accept(TypedCall call, const CallOptions& options) const {
  const auto state = Begin(std::move(call), options, /*await=*/false);
  if (const internal::RawResult result = Finish(state, options); !result.ok()) return result.status();
  return state->id();
}

}  // namespace waybill
