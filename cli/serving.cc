#include "cli/serving.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/reload.h"
#include "broker/gateways/endpoints/endpoints.h"
#include "broker/gateways/grpc/grpc_gateway.h"
#include "broker/gateways/http/server.h"
#include "broker/gateways/otlp/span_exporter.h"
#include "cli/log.h"
#include "cli/storage.h"

namespace waybill::cli {
namespace {

using config::Config;
using core::Severity;

void WarnOfRemovals(const Config& current, const Config& wanted) {
  constexpr size_t kMaxNamed = 20;
  std::vector<std::string> removed = config::RemovedByReload(current, wanted);
  if (removed.empty()) return;
  if (const size_t count = removed.size(); count > kMaxNamed) {
    removed.resize(kMaxNamed);
    removed.push_back(absl::StrCat("and ", count - kMaxNamed, " more"));
  }
  Log(Severity::kWarning, "the file no longer has " + absl::StrJoin(removed, ", "));
}

void WarnOfKeysNeedingRestart(const Config& started, const Config& wanted) {
  if (const std::vector<std::string> keys = config::KeysNeedingRestart(started, wanted); !keys.empty())
    Log(Severity::kWarning, "these change only with a restart: " + absl::StrJoin(keys, ", "));
}

class RunningBroker final : public Serving {
 public:
  explicit RunningBroker(Config config) : config_(std::move(config)) {}

  absl::Status Open(std::function<core::Now()> clock) {
    if (absl::Status exports = exporter_.Configure(config_.telemetry); !exports.ok()) return exports;
    auto broker = server::Broker::Start(
        config_, {.open_store = [this] { return OpenStore(config_); },
                  .clock = std::move(clock),
                  .log = Log,
                  .on_commit = [this](auto took) { metrics_.OnCommit(took); },
                  .waits_for_store = IsWorthWaitingFor(config_),
                  .on_spans = [this](std::vector<core::Span>&& spans) { exporter_.Add(std::move(spans)); }});
    if (!broker.ok()) return broker.status();
    broker_ = *std::move(broker);
    gateway_ = std::make_unique<gateway::Gateway>(*broker_);
    grpc_gateway_ = plain_grpc::GrpcGateway::Open(*gateway_);
    if (absl::Status listening = OpenHttp(); !listening.ok()) return listening;
    endpoints_ = endpoints::Endpoints::Start(*broker_, Log);
    if (!endpoints_) return absl::ResourceExhaustedError("cannot start the thread for endpoints");

    Log(Severity::kInfo, "waybill " WAYBILL_VERSION ": " + Describe(config_));
    if (http_) Log(Severity::kInfo, "the console and the HTTP API are at " + http_->url());
    for (const std::string& address : broker_->addresses()) Log(Severity::kInfo, "listening on " + address);
    return absl::OkStatus();
  }

  absl::Status Reload(const Config& wanted) override {
    // Security is checked against the listeners that are running, not those in the new file.
    Config effective = config_;
    effective.settings = wanted.settings;
    effective.settings.links_are_proved = config_.settings.links_are_proved;
    if (absl::Status safe = config::Check(effective); !safe.ok()) return safe;
    if (absl::Status whole = config::CheckReload(last_applied_, wanted); !whole.ok()) return whole;
    if (absl::Status applied = broker_->Reload(effective.settings); !applied.ok()) return applied;
    if (const absl::Status exports = exporter_.Configure(wanted.telemetry); !exports.ok())
      Log(Severity::kError, std::string(exports.message()));
    effective.tasks = wanted.tasks;
    effective.http_hosts = wanted.http_hosts;
    if (http_) http_->Reload(effective);
    SetJsonLog(wanted.json_log);
    WarnOfRemovals(last_applied_, wanted);
    WarnOfKeysNeedingRestart(config_, wanted);
    last_applied_ = wanted;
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

  // As at the start.
  const Config config_;
  Config last_applied_ = config_;
  metrics::Metrics metrics_;
  otlp::SpanExporter exporter_{config_.settings.node, metrics_.spans(), Log};
  std::unique_ptr<server::Broker> broker_;
  std::unique_ptr<gateway::Gateway> gateway_;
  std::unique_ptr<endpoints::Endpoints> endpoints_;
  std::unique_ptr<plain_grpc::GrpcGateway> grpc_gateway_;
  std::unique_ptr<http::Server> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Serving>> Serving::Start(const Config& config,
                                                        std::function<core::Now()> clock) {
  SetJsonLog(config.json_log);
  auto running = std::make_unique<RunningBroker>(config);
  if (absl::Status opened = running->Open(std::move(clock)); !opened.ok()) return opened;
  return running;
}

std::string Describe(const Config& config) {
  return absl::StrCat("node ", config.settings.node, " keeps its messages in ", DescribeStorage(config));
}

}  // namespace waybill::cli
