#include "waybill/call.h"

#include "absl/strings/str_cat.h"
#include "rpc/client/call_state.h"
#include "rpc/client/connection.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

UntypedCall UntypedCall::Finished(RawResult result) {
  return UntypedCall(CallState::Finished(std::move(result)));
}

MessageId UntypedCall::id() const { return state_->id(); }

int UntypedCall::subscribers() const { return state_->subscribers(); }

absl::StatusOr<MessageId> UntypedCall::Accepted(absl::Duration timeout) const {
  return state_->AwaitAcceptance(timeout);
}

RawResult UntypedCall::Result(absl::Duration timeout) const { return state_->AwaitResult(timeout); }

void UntypedCall::OnDone(std::function<void(const RawResult&)> callback) const {
  state_->OnDone(std::move(callback));
}

absl::Status UntypedCall::Cancel() const {
  const std::shared_ptr<Connection> connection = state_->connection();
  if (!connection) return absl::FailedPreconditionError("the call has ended, or its client is closed");
  if (state_->kind() == CallState::Kind::kDirect) {
    if (state_->done()) return absl::FailedPreconditionError("the call has ended");
    connection->caller().Abandon(state_, absl::CancelledError("the caller cancelled the call"));
    return absl::OkStatus();
  }
  const absl::StatusOr<MessageId> id = Accepted(connection->options().timeout);
  return id.ok() ? connection->Cancel(*id) : id.status();
}

absl::Status DecodeReply(const std::string& payload, google::protobuf::MessageLite& reply) {
  if (reply.ParsePartialFromString(payload) && reply.IsInitialized()) return absl::OkStatus();
  return wire::With(absl::InternalError(absl::StrCat("the reply is not a valid ", reply.GetTypeName())),
                    wire::RAN);
}

}  // namespace waybill::internal
