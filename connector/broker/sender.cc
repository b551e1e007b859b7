#include "connector/broker/sender.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "connector/broker/typed_calls.h"
#include "rpc/wire/limits.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

Headers WithContentType(const Message& message) {
  Headers headers = message.headers;
  if (message.content_type.empty()) return headers;
  std::erase_if(headers,
                [](const auto& header) { return absl::EqualsIgnoreCase(header.first, kContentTypeHeader); });
  headers[kContentTypeHeader] = message.content_type;
  return headers;
}

class Sender final : public Sink {
 public:
  Sender(Client client, std::shared_ptr<view::Schema> schema, std::optional<FixedRoute> route,
         FlowContext context)
      : client_(std::move(client)),
        schema_(std::move(schema)),
        route_(std::move(route)),
        context_(std::move(context)) {}

  absl::Status Put(Batch& batch) override {
    RequestWriter writer(client_, schema_);
    deferring_.clear();
    for (Message& message : batch) {
      if (message.pending() && error_.ok()) Send(message, writer);
    }
    AwaitAll();
    // A client never forgets an address, so at its limit it would defer the rows for new ones for ever.
    if (addressed_.size() + kBatchMessages > wire::kMaxLanes)
      error_.Update(absl::ResourceExhaustedError("so many destinations take a new connection"));
    return error_;
  }

  absl::Status Idle() override {
    return client_.connected() ? absl::OkStatus()
                               : absl::UnavailableError("lost the connection to the broker");
  }

 private:
  const std::string& DestinationOf(const Message& message) const {
    return route_ ? route_->destination : message.destination;
  }

  std::string IdempotencyKeyOf(const Message& message) const {
    if (!route_ || !route_->id_scope || message.id.empty()) return message.idempotency_key;
    return absl::StrCat(*route_->id_scope, " ", message.id);
  }

  void Send(Message& message, RequestWriter& writer) {
    const std::string& destination = DestinationOf(message);
    const std::string& method = route_ ? route_->method : message.method;
    if (const absl::Status valid = Address(destination).Check(); !valid.ok()) return Fail(message, valid);
    absl::StatusOr<Request> request =
        method.empty() ? Request{message.payload} : writer.FromJson(destination, method, message.payload);
    if (!request.ok()) return Fail(message, request.status());
    const std::string& key = message.key.empty() ? request->key : message.key;

    // A full queue may refuse one message and take the next, so a key's messages go one at a time.
    if (keys_in_flight_.contains({destination, key})) AwaitAll();
    if (!error_.ok()) return;
    if (const auto full = deferring_.find(destination); full != deferring_.end())
      return message.SetDisposition(Disposition::kDeferred, full->second);
    if (!key.empty()) keys_in_flight_.emplace(destination, key);
    addressed_.insert(destination);
    for (const std::string& part : message.omitted)
      context_.warn_once(absl::StrCat("messages are sent without ", part, ", which Waybill cannot carry"));
    in_flight_.emplace_back(
        &message, client_.Start(destination, {.method = method, .payload = std::move(request->payload)},
                                {.key = key,
                                 .idempotency_key = IdempotencyKeyOf(message),
                                 .headers = method.empty() ? WithContentType(message) : message.headers,
                                 .correlation_id = message.correlation_id}));
  }

  // It needs no deadline, since a lost connection ends every call.
  void AwaitAll() {
    for (const auto& [message, call] : in_flight_) {
      const absl::Status accepted = call.Accepted().status();
      accepted.ok() ? message->SetDisposition(Disposition::kDelivered) : Fail(*message, accepted);
    }
    in_flight_.clear();
    keys_in_flight_.clear();
  }

  void Fail(Message& message, const absl::Status& error) {
    if (!client_.connected()) return error_.Update(error);
    if (IsMessagesFault(error)) return message.SetDisposition(Disposition::kRefused, error);
    const std::string& destination = DestinationOf(message);
    const absl::Status reason(error.code(),
                              absl::StrCat(destination, " takes nothing now: ", error.message()));
    message.SetDisposition(Disposition::kDeferred, deferring_.try_emplace(destination, reason).first->second);
  }

  bool IsMessagesFault(const absl::Status& reason) const {
    if (absl::IsInvalidArgument(reason) || absl::IsAlreadyExists(reason)) return true;
    // A wrong destination in the configuration is no reason to refuse a message.
    return !route_ && (absl::IsNotFound(reason) || absl::IsPermissionDenied(reason));
  }

  const Client client_;
  const std::shared_ptr<view::Schema> schema_;
  const std::optional<FixedRoute> route_;
  const FlowContext context_;
  std::vector<std::pair<Message*, Call<std::string>>> in_flight_;
  // Destination and key.
  std::set<std::pair<std::string, std::string>> keys_in_flight_;
  // The destinations that have deferred a message of this batch, each with its reason.
  std::map<std::string, absl::Status> deferring_;
  // Every destination that this client has sent to.
  std::set<std::string> addressed_;
  absl::Status error_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenSender(const BrokerAccess& broker, const std::string& application,
                                                 std::optional<FixedRoute> route,
                                                 const FlowContext& context) {
  ClientOptions options = broker.client;
  options.send_only = true;
  // The worker reconnects, and so the log tells of an outage.
  options.reconnect = false;
  absl::StatusOr<Client> client = Client::Connect(application, options);
  if (!client.ok()) return client.status();
  return std::make_unique<Sender>(*std::move(client), broker.schema, std::move(route), context);
}

}  // namespace waybill::connector
