#include "connector/broker/sender.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "connector/broker/typed_calls.h"
#include "rpc/wire/limits.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

class Sender final : public Sink {
 public:
  Sender(Client client, std::shared_ptr<view::Schema> schema, std::optional<FixedRoute> route)
      : client_(std::move(client)), schema_(std::move(schema)), route_(std::move(route)) {}

  absl::Status Put(Batch& batch) override {
    RequestWriter writer(client_, schema_);
    waiting_.clear();
    for (Parcel& parcel : batch) {
      if (parcel.open() && trouble_.ok()) Send(parcel, writer);
    }
    AwaitAll();
    // A client never forgets an address, so at its limit it would defer the rows for new ones for ever.
    if (addressed_.size() + kBatchParcels > wire::kMaxLanes)
      trouble_.Update(absl::ResourceExhaustedError("so many destinations take a new connection"));
    return trouble_;
  }

  absl::Status Idle() override {
    return client_.connected() ? absl::OkStatus()
                               : absl::UnavailableError("lost the connection to the broker");
  }

 private:
  const std::string& DestinationOf(const Parcel& parcel) const {
    return route_ ? route_->destination : parcel.destination;
  }

  std::string IdempotencyKeyOf(const Parcel& parcel) const {
    if (!route_ || !route_->origin_of_ids || parcel.id.empty()) return parcel.idempotency_key;
    return absl::StrCat(*route_->origin_of_ids, " ", parcel.id);
  }

  void Send(Parcel& parcel, RequestWriter& writer) {
    const std::string& destination = DestinationOf(parcel);
    const std::string& method = route_ ? route_->method : parcel.method;
    if (const absl::Status valid = Address(destination).Check(); !valid.ok()) return Fail(parcel, valid);
    absl::StatusOr<Request> request =
        method.empty() ? Request{parcel.payload} : writer.FromJson(destination, method, parcel.payload);
    if (!request.ok()) return Fail(parcel, request.status());
    const std::string& key = parcel.key.empty() ? request->key : parcel.key;

    // A full queue may refuse one message and take the next, so a key's messages go one at a time.
    if (keys_under_way_.contains({destination, key})) AwaitAll();
    if (!trouble_.ok()) return;
    if (const auto full = waiting_.find(destination); full != waiting_.end())
      return parcel.Decide(Fate::kDeferred, full->second);
    if (!key.empty()) keys_under_way_.emplace(destination, key);
    addressed_.insert(destination);
    under_way_.emplace_back(
        &parcel, client_.Start(destination, {.method = method, .payload = std::move(request->payload)},
                               {.key = key,
                                .idempotency_key = IdempotencyKeyOf(parcel),
                                .headers = parcel.headers,
                                .correlation_id = parcel.correlation_id}));
  }

  // It needs no deadline, since a lost connection ends every call.
  void AwaitAll() {
    for (const auto& [parcel, call] : under_way_) {
      const absl::Status accepted = call.Accepted().status();
      accepted.ok() ? parcel->Decide(Fate::kDelivered) : Fail(*parcel, accepted);
    }
    under_way_.clear();
    keys_under_way_.clear();
  }

  void Fail(Parcel& parcel, const absl::Status& why) {
    if (!client_.connected()) return trouble_.Update(why);
    if (IsOwnFault(why)) return parcel.Decide(Fate::kRefused, why);
    const std::string& destination = DestinationOf(parcel);
    const absl::Status reason(why.code(), absl::StrCat(destination, " takes nothing now: ", why.message()));
    parcel.Decide(Fate::kDeferred, waiting_.try_emplace(destination, reason).first->second);
  }

  bool IsOwnFault(const absl::Status& why) const {
    if (absl::IsInvalidArgument(why) || absl::IsAlreadyExists(why)) return true;
    // Where the configuration names the destination, no message is to blame for it.
    return !route_ && (absl::IsNotFound(why) || absl::IsPermissionDenied(why));
  }

  const Client client_;
  const std::shared_ptr<view::Schema> schema_;
  const std::optional<FixedRoute> route_;
  std::vector<std::pair<Parcel*, Call<std::string>>> under_way_;
  // Destination and key.
  std::set<std::pair<std::string, std::string>> keys_under_way_;
  // The destinations that have deferred a parcel of this batch, each with its reason.
  std::map<std::string, absl::Status> waiting_;
  // Since the client connected.
  std::set<std::string> addressed_;
  absl::Status trouble_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenSender(const BrokerAccess& broker, const std::string& application,
                                                 std::optional<FixedRoute> route) {
  ClientOptions options = broker.client;
  options.send_only = true;
  // The worker reconnects, and so the log tells of an outage.
  options.reconnect = false;
  absl::StatusOr<Client> client = Client::Connect(application, options);
  if (!client.ok()) return client.status();
  return std::make_unique<Sender>(*std::move(client), broker.schema, std::move(route));
}

}  // namespace waybill::connector
