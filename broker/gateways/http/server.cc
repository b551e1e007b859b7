#include "broker/gateways/http/server.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/clients/permit.h"
#include "broker/gateways/console/assets.h"
#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/listener.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/site_checks.h"
#include "broker/gateways/http/target.h"
#include "broker/gateways/http/visit.h"
#include "broker/gateways/http/workers.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

constexpr const char* kDefaultSource = "http";

struct Route {
  bool Matches(const std::string& wanted) const {
    return path.ends_with('/') ? wanted.starts_with(path) && wanted != path : wanted == path;
  }

  std::string_view method;
  // With a final '/', a subject follows.
  std::string_view path;
  absl::Status (*serve)(Visit&);
  // The one query parameter that it takes, if any.
  std::string_view parameter{};
  bool takes_any_content = false;
};

constexpr std::array kRoutes{
    Route{"POST", "/api/v1/call/", CallMethod},
    Route{"POST", "/api/v1/send/", SendRaw, "", true},
    Route{"POST", "/api/v1/publish/", PublishEvent, "type", true},
    Route{"GET", "/api/v1/results/", AwaitResult, "wait"},
    Route{"GET", "/api/v1/trace/", ShowJourney},
    Route{"GET", "/api/v1/services", ListServices},
    Route{"GET", "/api/v1/status", ShowStatus, "node"},
    Route{"POST", "/api/v1/admin", Administer},
    Route{"GET", "/api/v1/whoami", ShowAccount},
    Route{"POST", "/api/v1/enqueue", EnqueueTask},
    Route{"POST", "/api/v1/retry", RetryTasks},
    Route{"POST", "/api/v1/retry/", RetryTasks},
    Route{"GET", "/api/v1/openapi.json", DescribeApi},
    Route{"GET", "/metrics", ShowMetrics},
};

const Route* FindRoute(const std::string& path) {
  const auto found = std::ranges::find_if(kRoutes, [&](const Route& route) { return route.Matches(path); });
  return found == kRoutes.end() ? nullptr : &*found;
}

std::optional<Response> CheckMethod(const Request& request, std::string_view allowed) {
  if (request.method == allowed || (request.method == "HEAD" && allowed == "GET")) return std::nullopt;
  Response refusal = Refusal(kWrongMethod, absl::StrCat("this path takes ", wire::Absl(allowed), ", not ",
                                                        wire::Quoted(request.method)));
  refusal.headers.emplace_back("Allow", allowed);
  return refusal;
}

Response ServeAsset(const Request& request, const std::string& path) {
  const std::optional<console::Asset> asset = console::FindAsset(path);
  if (!asset) {
    return ErrorResponse(absl::NotFoundError(
        absl::StrCat("there is no path ", wire::Quoted(path), "; /api/v1/openapi.json lists them")));
  }
  return CheckMethod(request, "GET")
      .value_or(
          Response{.content_type = std::string(asset->content_type), .body = std::string(asset->bytes)});
}

class ApiServer final : public Server, private Listener::Handler {
 public:
  ApiServer(const std::string& address, const config::Config& config, Parts parts)
      : parts_(std::move(parts)),
        host_(address.substr(0, address.rfind(':'))),
        has_tls_(!config.tls.certificate.empty()) {
    waits_->workers = std::make_shared<Workers>();
    Reload(config);
  }

  ~ApiServer() override {
    listener_.reset();
    waits_->workers->Stop();
  }

  absl::Status Open(const std::string& address, const TlsOptions& tls) {
    std::optional<Certificates> certificates;
    if (has_tls_) {
      const auto warn = [this](const std::string& text) { parts_.log(core::Severity::kWarning, text); };
      absl::StatusOr<Certificates> loaded = Certificates::Load(tls, warn);
      if (!loaded.ok()) return loaded.status();
      certificates = *std::move(loaded);
    }
    auto listener = Listener::Open(address, std::move(certificates), *this);
    if (!listener.ok()) return listener.status();
    listener_ = *std::move(listener);
    return absl::OkStatus();
  }

  std::string url() const override {
    return absl::StrCat(has_tls_ ? "https://" : "http://", host_, ":", listener_->port());
  }

  void Reload(const config::Config& config) override {
    auto copy = std::make_shared<config::Config>(config);
    const std::scoped_lock lock(mutex_);
    config_ = std::move(copy);
  }

 private:
  std::shared_ptr<const config::Config> CurrentConfig() const {
    const std::scoped_lock lock(mutex_);
    return config_;
  }

  uint64_t MaxBodyBytes() const override {
    return std::max<uint64_t>(CurrentConfig()->settings.max_message_bytes, kLeastBodyLimit);
  }

  absl::StatusOr<core::Account> Authenticate(const Request& request) const {
    return parts_.gateway.Authenticate({.authorization = std::string(request.Header("authorization")),
                                        .certified_name = request.certified_name});
  }

  Response Health() const {
    if (parts_.gateway.broker().catalog()) return JsonResponse(R"({"status":"ok"})");
    return ErrorResponse(absl::UnavailableError("the broker is a standby, or its store is not open"));
  }

  absl::Status CheckSite(const Request& head) const {
    const std::shared_ptr<const config::Config> config = CurrentConfig();
    // With TLS, the browser has held the name against the certificate.
    absl::Status status = has_tls_ ? absl::OkStatus() : CheckHost(head, host_, config->http_hosts);
    status.Update(CheckOrigin(head, config->http_hosts));
    return status;
  }

  std::optional<Response> Screen(const Request& head) const override {
    const absl::StatusOr<Target> target = Target::Parse(head.target);
    if (!target.ok()) return ErrorResponse(target.status());
    if (target->path == "/healthz") return CheckMethod(head, "GET").value_or(Health());
    if (const absl::Status own = CheckSite(head); !own.ok()) return ErrorResponse(own);
    const Route* route = FindRoute(target->path);
    if (route == nullptr) return ServeAsset(head, target->path);
    if (std::optional<Response> refusal = CheckMethod(head, route->method)) return refusal;
    if (const absl::Status known = Authenticate(head).status(); !known.ok()) return ErrorResponse(known);
    return CheckContent(head, /*must_be_json=*/!route->takes_any_content);
  }

  void Handle(Request request, std::shared_ptr<Exchange> exchange) override {
    waits_->workers->Post([this, request = std::move(request), exchange = std::move(exchange)]() mutable {
      if (const absl::Status served = Serve(std::move(request), exchange); !served.ok())
        exchange->Respond(ErrorResponse(served));
    });
  }

  // For a request that Screen() has passed.
  absl::Status Serve(Request request, const std::shared_ptr<Exchange>& exchange) {
    const Target target = *Target::Parse(request.target);
    const Route& route = *FindRoute(target.path);
    absl::StatusOr<core::Account> account = Authenticate(request);
    if (!account.ok()) return account.status();
    absl::StatusOr<std::optional<std::string>> parameter = target.OnlyParameter(route.parameter);
    if (!parameter.ok()) return parameter.status();
    absl::StatusOr<gateway::Terms> terms = gateway::ReadTerms(request.headers);
    if (!terms.ok()) return terms.status();
    if (terms->to) return absl::InvalidArgumentError("waybill-to is for gRPC; here the path has the address");
    std::string source = core::Permit(*account).NameFor(terms->as.empty() ? kDefaultSource : terms->as);
    absl::StatusOr<Client> client = parts_.gateway.ClientFor(*account, source);
    if (!client.ok()) return client.status();
    Visit visit{.request = std::move(request),
                .subject = target.path.substr(route.path.size()),
                .parameter = *std::move(parameter),
                .terms = *std::move(terms),
                .account = *std::move(account),
                .client = *std::move(client),
                .source = std::move(source),
                .gateway = parts_.gateway,
                .metrics = parts_.metrics,
                .config = CurrentConfig(),
                .waits = waits_,
                .exchange = exchange};
    return route.serve(visit);
  }

  const Parts parts_;
  const std::string host_;
  const bool has_tls_;
  const std::shared_ptr<Waits> waits_ = std::make_shared<Waits>();
  mutable std::mutex mutex_;
  std::shared_ptr<const config::Config> config_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace

void Visit::Respond(const view::JsonObject& json) const { exchange->Respond(JsonResponse(json.ToString())); }

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const std::string& address,
                                                       const config::Config& config, Parts parts) {
  auto server = std::make_unique<ApiServer>(address, config, std::move(parts));
  if (absl::Status opened = server->Open(address, config.tls); !opened.ok()) return opened;
  return server;
}

}  // namespace waybill::http
