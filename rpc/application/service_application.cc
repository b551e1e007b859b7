#include "waybill/service_application.h"

#include <utility>

#include "rpc/client/connection.h"
#include "rpc/host/method_table.h"
#include "waybill/builtin.waybill.h"

namespace waybill {
namespace {

class PingService final : public InstanceSkeleton {
 public:
  PingService(const std::string& application, const wire::Schema& schema) {
    reply_.set_application(application);
    *reply_.mutable_services() = schema.services();
  }

  absl::StatusOr<PingReply> Ping(Context& /*context*/, const PingRequest& /*request*/) override {
    return reply_;
  }

 private:
  PingReply reply_;
};

}  // namespace

ServiceApplication::ServiceApplication(std::string name, ClientOptions options)
    : name_(std::move(name)), options_(std::move(options)) {}

ServiceApplication::~ServiceApplication() { Shutdown().IgnoreError(); }

ServiceApplication& ServiceApplication::Add(Service& service) {
  services_.push_back(&service);
  return *this;
}

absl::StatusOr<ServiceApplication::Serve> ServiceApplication::Prepare() {
  if (router_serve_) return router_serve_;
  auto table = std::make_shared<internal::MethodTable>(options_);
  absl::Status status = table->Add(events_.table_);
  for (const Service* hosted : services_) status.Update(table->Add(hosted->table_));
  ping_ = std::make_unique<PingService>(name_, table->schema());
  status.Update(table->Add(ping_->table_));
  absl::StatusOr<wire::Offer> offer = table->MakeOffer(method_retries_, subscriptions_);
  status.Update(offer.status());
  if (!status.ok()) return status;
  return [table, offer = *std::move(offer)](internal::Host& host) {
    if (table->has_workflows() && !host.deliveries().broker_has_workflows())
      return absl::FailedPreconditionError("workflows need a broker of release 0.2 or later");
    return host.Serve(offer, [table, &host](const std::shared_ptr<internal::Invocation>& invocation) {
      table->Dispatch(invocation, host.stream_handlers());
    });
  };
}

absl::Status ServiceApplication::Start() {
  if (client_) return absl::FailedPreconditionError("the application was started before");
  const absl::StatusOr<Serve> serve = Prepare();
  if (!serve.ok()) return serve.status();
  absl::StatusOr<Client> client = Client::Connect(name_, options_);
  if (!client.ok()) return client.status();
  client_ = *std::move(client);
  absl::Status status = (*serve)(client_->connection_->host());
  if (!status.ok()) client_.reset();
  return status;
}

absl::Status ServiceApplication::Shutdown(absl::Duration grace) {
  return client_ ? client_->Close(grace) : absl::OkStatus();
}

const Client& ServiceApplication::client() const { return client_.value(); }

}  // namespace waybill
