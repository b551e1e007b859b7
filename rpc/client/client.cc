#include "waybill/client.h"

#include <utility>

#include "rpc/client/connection.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/status.h"

namespace waybill {

absl::StatusOr<Client> Client::Connect(std::string_view application, const ClientOptions& options) {
  auto connection = internal::Connection::Open(application, options);
  if (!connection.ok()) return connection.status();
  return Client(*std::move(connection));
}

Client::Client(std::shared_ptr<internal::Connection> connection) : connection_(std::move(connection)) {}

absl::StatusOr<MessageId> Client::Send(const Address& to, std::string payload,
                                       const CallOptions& options) const {
  const auto call = connection_->Start(to, {.payload = std::move(payload)}, options, /*await=*/false);
  const internal::RawResult result = connection_->Finish(call);
  if (!result.ok()) return result.status();
  return call->id();
}

absl::StatusOr<std::string> Client::Request(const Address& to, std::string payload,
                                            const CallOptions& options) const {
  RawCall call{.payload = std::move(payload), .wants_result = true, .delivery = Delivery::kDirect};
  return connection_->Finish(connection_->Start(to, std::move(call), options, /*await=*/true));
}

absl::StatusOr<Published> Client::Publish(std::string_view topic, const google::protobuf::Message& event,
                                          const CallOptions& options) const {
  absl::StatusOr<std::string> payload = internal::EncodePayload(event);
  if (!payload.ok()) return wire::With(payload.status(), wire::DID_NOT_RUN);
  CallOptions keyed = options;
  if (keyed.key.empty()) keyed.key = internal::KeyFieldOf(event);
  if (keyed.tenant.empty()) keyed.tenant = internal::TenantFieldOf(event);
  const std::string name = internal::EventMethodOf(event);
  return connection_->Publish({.method = name, .payload = *std::move(payload), .topic = topic}, keyed);
}

absl::StatusOr<Published> Client::Publish(std::string_view topic, std::string payload,
                                          const CallOptions& options) const {
  return connection_->Publish({.payload = std::move(payload), .topic = topic}, options);
}

absl::Status Client::Subscribe(std::string_view pattern) const {
  return connection_->ChangeSubscription(pattern, /*remove=*/false);
}

absl::Status Client::Unsubscribe(std::string_view pattern) const {
  return connection_->ChangeSubscription(pattern, /*remove=*/true);
}

Call<std::string> Client::Start(const Address& to, RawCall call, const CallOptions& options) const {
  return Call<std::string>(
      internal::UntypedCall(connection_->Start(to, std::move(call), options, /*await=*/true)));
}

internal::UntypedCall Client::AttachUntyped(const MessageId& id) const {
  return internal::UntypedCall(connection_->Attach(id));
}

absl::Status Client::Cancel(const MessageId& id) const { return connection_->Cancel(id); }

absl::StatusOr<Received> Client::Receive(absl::Duration timeout) const {
  return connection_->host().Receive(timeout);
}

absl::Status Client::OnMessage(MessageHandler handler) const {
  return connection_->host().ServeRaw(std::move(handler));
}

void Client::SetSendOnly(bool send_only) const { connection_->host().SetSendOnly(send_only); }

absl::Status Client::Close(absl::Duration grace) const { return connection_->Close(grace); }

bool Client::connected() const { return connection_->network().connected(); }

std::string Client::node() const { return connection_->network().node(); }

}  // namespace waybill
