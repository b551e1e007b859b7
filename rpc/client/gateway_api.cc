#include "rpc/client/gateway_api.h"

#include "rpc/client/connection.h"
#include "rpc/common/encoding.h"
#include "rpc/common/to_wire.h"

namespace waybill::gateway_api {

absl::StatusOr<Client> ConnectInProcess(std::string_view application, ClientOptions options,
                                        const InProcessOptions& in_process) {
  // The broker logs a warning itself, and a gateway passes it on with each call.
  options.on_warning = [](const std::string& /*warning*/) {};
  const auto connection = internal::Connection::Open(application, std::move(options), in_process);
  if (!connection.ok()) return connection.status();
  return (*connection)->AsClient();
}

wire::Message MessageOf(const Address& to, RawCall call, const CallOptions& options) {
  wire::Message message = internal::ToWireMessage(call.method, std::move(call.payload), options);
  message.set_destination(to.ToString());
  message.set_rule(internal::RuleOf(options.delivery.value_or(call.delivery)));
  return message;
}

bool AcceptsNewCalls(const Client& client) {
  internal::Connection& connection = internal::Connection::Of(client);
  return connection.network().closed().ok() && !connection.caller().is_out_of_lanes();
}

PendingCall PendingCall::Start(const Client& client, const Address& to, RawCall call,
                               const CallOptions& options, WaitFor wait_for) {
  return PendingCall(
      internal::Connection::Of(client).Start(to, std::move(call), options, wait_for == WaitFor::kResult));
}

PendingCall PendingCall::Attach(const Client& client, const MessageId& id) {
  return PendingCall(internal::Connection::Of(client).Attach(id));
}

MessageId PendingCall::id() const { return state_->id(); }

int PendingCall::subscribers() const { return state_->subscribers(); }

absl::StatusOr<MessageId> PendingCall::AwaitAcceptance(absl::Duration timeout) const {
  return state_->AwaitAcceptance(timeout);
}

bool PendingCall::accepted() const { return state_->accepted(); }

std::string PendingCall::warning() const { return state_->warning(); }

bool PendingCall::done() const { return state_->done(); }

bool PendingCall::ends_on_acceptance() const { return state_->kind() == internal::CallState::Kind::kOneWay; }

absl::StatusOr<std::string> PendingCall::result() const { return state_->AwaitResult(absl::ZeroDuration()); }

size_t PendingCall::reply_size() const { return state_->reply_size(); }

std::shared_ptr<const wire::ReplyMetadata> PendingCall::metadata() const { return state_->metadata(); }

void PendingCall::OnDone(std::function<void(const PendingCall&)> callback) const {
  // The state owns its callbacks, so a shared pointer here would make a cycle.
  state_->OnDone([callback = std::move(callback), &state = *state_](const internal::RawResult&) {
    callback(PendingCall(state.shared_from_this()));
  });
}

void PendingCall::StopWaiting(const absl::Status& why) const {
  if (state_->done()) return;
  if (const auto connection = state_->connection()) connection->caller().Abandon(state_, why);
}

absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message) {
  return internal::EncodePayload(message);
}

std::string KeyFieldOf(const google::protobuf::Message& message) { return internal::KeyFieldOf(message); }

std::string TenantFieldOf(const google::protobuf::Message& message) {
  return internal::TenantFieldOf(message);
}

std::chrono::steady_clock::time_point DeadlineIn(absl::Duration timeout) {
  return internal::DeadlineIn(timeout);
}

}  // namespace waybill::gateway_api
