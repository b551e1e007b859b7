#include "cli/serving.h"

#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/endpoints.h"
#include "broker/gateways/grpc/front.h"
#include "broker/gateways/http/server.h"
#include "cli/log.h"
#include "cli/storage.h"

namespace waybill::cli {
namespace {

using config::Config;
using core::Severity;

auto FixedAtStart(const Config& config) {
  return std::tie(config.storage, config.data, config.database, config.database_password, config.listen,
                  config.http, config.insecure, config.heartbeat_timeout, config.tls.authority,
                  config.tls.certificate, config.tls.key);
}

class Parts final : public Serving {
 public:
  explicit Parts(Config config) : config_(std::move(config)) {}

  absl::Status Open(std::function<core::Now()> clock) {
    auto broker = server::Broker::Start(config_, {.open_store = [this] { return OpenStore(config_); },
                                                  .clock = std::move(clock),
                                                  .log = Log,
                                                  .on_commit = [this](auto took) { metrics_.OnCommit(took); },
                                                  .waits_for_store = IsWorthWaitingFor(config_)});
    if (!broker.ok()) return broker.status();
    broker_ = *std::move(broker);
    gateway_ = std::make_unique<gateway::Gateway>(*broker_);
    front_ = plain_grpc::Front::Open(*gateway_);
    if (absl::Status listening = OpenHttp(); !listening.ok()) return listening;
    endpoints_ = endpoints::Endpoints::Start(*broker_, Log);

    Log(Severity::kInfo, "waybill " WAYBILL_VERSION ": " + Describe(config_));
    if (http_) Log(Severity::kInfo, "the console and the HTTP API are at " + http_->url());
    for (const std::string& address : broker_->addresses()) Log(Severity::kInfo, "listening on " + address);
    return absl::OkStatus();
  }

  absl::Status Reload(const Config& wanted) override {
    // What is safe is decided by the listeners that run, and not by those in the file.
    Config effective = config_;
    effective.settings = wanted.settings;
    effective.settings.links_are_proved = config_.settings.links_are_proved;
    if (absl::Status safe = config::Check(effective); !safe.ok()) return safe;
    if (absl::Status applied = broker_->Reload(effective.settings); !applied.ok()) return applied;
    effective.tasks = wanted.tasks;
    effective.http_hosts = wanted.http_hosts;
    if (http_) http_->Reload(effective);
    SetJsonLog(wanted.json_log);
    if (FixedAtStart(wanted) != FixedAtStart(config_)) {
      Log(Severity::kWarning,
          "storage, data, listen, http, insecure, heartbeat_timeout and the paths under [tls] change only "
          "with a restart");
    }
    return absl::OkStatus();
  }

 private:
  absl::Status OpenHttp() {
    const std::string address = config_.http.value_or(config::kDefaultHttp);
    if (address.empty()) return absl::OkStatus();
    auto server = http::Server::Listen(address, config_, {*gateway_, metrics_, Log});
    if (server.ok()) {
      http_ = *std::move(server);
    } else if (config_.http) {
      return server.status();
    } else {
      // Several nodes may share a machine and a file.
      Log(Severity::kWarning, absl::StrCat("no console and no HTTP API: ", server.status().message(),
                                           "; name another address with --http"));
    }
    return absl::OkStatus();
  }

  const Config config_;
  metrics::Metrics metrics_;
  std::unique_ptr<server::Broker> broker_;
  std::unique_ptr<gateway::Gateway> gateway_;
  std::unique_ptr<endpoints::Endpoints> endpoints_;
  std::unique_ptr<plain_grpc::Front> front_;
  std::unique_ptr<http::Server> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Serving>> Serving::Start(const Config& config,
                                                        std::function<core::Now()> clock) {
  SetJsonLog(config.json_log);
  auto parts = std::make_unique<Parts>(config);
  if (absl::Status opened = parts->Open(std::move(clock)); !opened.ok()) return opened;
  return parts;
}

std::string Describe(const Config& config) {
  return absl::StrCat("node ", config.settings.node, " keeps its messages in ", DescribeStorage(config));
}

}  // namespace waybill::cli
