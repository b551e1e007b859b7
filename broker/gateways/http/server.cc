#include "broker/gateways/http/server.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/console/assets.h"
#include "broker/gateways/http/limits.h"
#include "broker/gateways/http/listener.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/site_checks.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

constexpr const char* kDefaultSource = "http";

struct Route {
  bool Matches(const std::string& wanted) const {
    return path.ends_with('/') ? wanted.starts_with(path) && wanted != path : wanted == path;
  }

  std::string_view method;
  // If it ends in '/', it is a prefix, and the request's subject follows.
  std::string_view path;
  absl::Status (*serve)(RequestContext&);
  // The query parameters that it takes. Unused places are empty.
  std::array<std::string_view, 8> parameters{};
  bool takes_any_content = false;
};

constexpr std::array kRoutes{
    Route{"POST", "/api/v1/call/", CallMethod, {"node"}},
    Route{"POST", "/api/v1/send/", SendRaw, {}, true},
    Route{"POST", "/api/v1/publish/", PublishEvent, {"type"}, true},
    Route{"GET", "/api/v1/results/", AwaitResult, {"wait"}},
    Route{"GET", "/api/v1/replies/", ShowReply},
    Route{"GET", "/api/v1/streams/", ReadStoredReplies, {"after", "peek"}},
    Route{"GET", "/api/v1/watch/", WatchEvents},
    Route{"GET", "/api/v1/trace/", ShowTrace},
    Route{"POST", "/api/v1/cancel/", CancelMessage, {"application", "node"}},
    Route{"GET", "/api/v1/services", ListServices},
    Route{"GET", "/api/v1/status", ShowStatus, {"methods", "node"}},
    Route{"POST", "/api/v1/admin", ServeAdminRequest},
    Route{"POST", "/api/v1/dead/edit/", EditDeadLetter, {"application", "node", "replace"}},
    Route{"GET", "/api/v1/correlated/", ShowCorrelated, {"limit"}},
    Route{"POST", "/api/v1/sagas/", ChangeSagas, {"node"}},
    Route{"GET", "/api/v1/workflows/status/", ShowRunStatus, {"key", "method", "node", "run"}},
    Route{"GET", "/api/v1/workflows/result/", AwaitRunResult, {"key", "method", "node", "run", "wait"}},
    Route{"GET",
          "/api/v1/workflows/list/",
          ListRuns,
          {"cursor", "key", "limit", "method", "node", "partial", "prefix", "state"}},
    Route{"GET", "/api/v1/workflows/show/", ShowRun, {"first", "key", "limit", "method", "node", "run"}},
    Route{"GET", "/api/v1/workflows/export/", ExportRun, {"key", "method", "node", "run"}},
    Route{"POST", "/api/v1/workflows/change/", ChangeRuns, {"node"}},
    Route{"POST", "/api/v1/schema/check/", CheckSchemaFiles},
    Route{"POST", "/api/v1/schema/add/", AddSchemaFiles, {"node"}},
    Route{"GET", "/api/v1/whoami", ShowAccount},
    Route{"POST", "/api/v1/enqueue", EnqueueTask},
    Route{"POST", "/api/v1/retry", RetryTasks, {"reason"}},
    Route{"POST", "/api/v1/retry/", RetryTasks, {"reason"}},
    Route{"GET", "/api/v1/openapi.json", DescribeApi},
    Route{"GET", "/metrics", ShowMetrics},
};

const Route* FindRoute(const std::string& path) {
  const auto found = std::ranges::find_if(kRoutes, [&](const Route& route) { return route.Matches(path); });
  return found == kRoutes.end() ? nullptr : &*found;
}

std::optional<Response> CheckMethod(const Request& request, std::string_view allowed) {
  if (request.method == allowed || (request.method == "HEAD" && allowed == "GET")) return std::nullopt;
  Response refusal = ClientErrorResponse(
      kMethodNotAllowed,
      absl::StrCat("this path takes ", wire::Absl(allowed), ", not ", wire::Quoted(request.method)));
  refusal.headers.emplace_back("Allow", allowed == "GET" ? "GET, HEAD" : allowed);
  return refusal;
}

absl::Status CheckQuery(const Target& target, const Route& route) {
  std::vector<std::string> known(route.parameters.begin(), route.parameters.end());
  std::erase(known, "");
  for (const auto& [name, value] : target.query) {
    if (std::ranges::count(known, name) > 0 && target.query.count(name) == 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the query has ", wire::Quoted(name), ", but this path takes ",
                     known.empty() ? "none" : "only one " + absl::StrJoin(known, " and one ")));
  }
  return absl::OkStatus();
}

// Each route has a group of workers, and a route that sends has one for each destination.
std::string WorkerGroupOf(const Route& route, const std::string& path) {
  const bool sends = route.serve == CallMethod || route.serve == SendRaw || route.serve == PublishEvent;
  return sends ? path.substr(0, path.find('/', route.path.size())) : std::string(route.path);
}

// A standby has no core to ask, so this checks the request against the accounts in its configuration.
absl::Status CheckMayReadStatus(const Request& request, const std::vector<core::Account>& accounts) {
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header = wire::Absl(request.Header("authorization"));
  const std::string token(absl::StartsWithIgnoreCase(header, kScheme)
                              ? absl::StripAsciiWhitespace(header.substr(kScheme.size()))
                              : "");
  const auto account = core::Authenticate(accounts, token, wire::AccountIn(request.certified_name));
  if (!account.ok()) return account.status();
  admin::Request status;
  status.mutable_status();
  return core::Authorizer(*account).CheckRequest(status);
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
    Reload(config);
  }

  ~ApiServer() override {
    listener_.reset();
    state_->workers.Stop();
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
    return std::max<uint64_t>(CurrentConfig()->settings.max_message_bytes, kMinBodyLimit);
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
    // With TLS, the browser has already checked the name against the certificate.
    absl::Status status = has_tls_ ? absl::OkStatus() : CheckHost(head, host_, config->http_hosts);
    status.Update(CheckOrigin(head, config->http_hosts));
    return status;
  }

  // Only a broker on a database can be a standby. On any other, a store that is not open has failed.
  bool IsStandingBy() const {
    return CurrentConfig()->storage == config::Config::Storage::kSql && !parts_.gateway.broker().catalog();
  }

  Response StandbyMetrics(const Request& head) const {
    const std::shared_ptr<const config::Config> config = CurrentConfig();
    if (const absl::Status allowed = CheckMayReadStatus(head, config->settings.accounts); !allowed.ok())
      return ErrorResponse(allowed);
    return {.content_type = metrics::kContentType,
            .body = metrics::RenderStandby(config->settings.node, WAYBILL_VERSION)};
  }

  std::optional<Response> HandleHead(const Request& head) const override {
    const std::string& path = head.target.path;
    if (path == "*") return Response{.headers = {{"Allow", "GET, HEAD, POST"}}};
    if (path == "/healthz") return CheckMethod(head, "GET").value_or(Health());
    if (const absl::Status own = CheckSite(head); !own.ok()) return ErrorResponse(own);
    const Route* route = FindRoute(path);
    if (route == nullptr) return ServeAsset(head, path);
    if (std::optional<Response> refusal = CheckMethod(head, route->method)) return refusal;
    if (route->serve == ShowMetrics && IsStandingBy()) return StandbyMetrics(head);
    if (const absl::Status known = Authenticate(head).status(); !known.ok()) return ErrorResponse(known);
    if (const absl::Status valid = CheckQuery(head.target, *route); !valid.ok()) return ErrorResponse(valid);
    return CheckContent(head, /*must_be_json=*/!route->takes_any_content);
  }

  void Handle(Request request, std::shared_ptr<ResponseWriter> writer) override {
    const std::string group = WorkerGroupOf(*FindRoute(request.target.path), request.target.path);
    PostRequestJob(state_->workers, group, writer,
                   [this, request = std::move(request), now = std::chrono::steady_clock::now(), group,
                    writer]() mutable { return Serve(std::move(request), now, group, writer); });
  }

  // The request has passed HandleHead().
  absl::Status Serve(Request request, std::chrono::steady_clock::time_point received_at,
                     const std::string& worker_group, const std::shared_ptr<ResponseWriter>& writer) {
    const Route& route = *FindRoute(request.target.path);
    std::string subject = request.target.path.substr(route.path.size());
    // The account may have been removed while the body arrived.
    absl::StatusOr<core::Account> account = Authenticate(request);
    if (!account.ok()) return account.status();
    absl::StatusOr<gateway::RequestOptions> request_options = gateway::ReadRequestOptions(request.headers);
    if (!request_options.ok()) return request_options.status();
    if (request_options->to)
      return absl::InvalidArgumentError("waybill-to is for gRPC; here the path has the address");
    std::string source = core::Authorizer(*account).NameFor(
        request_options->as.empty() ? kDefaultSource : request_options->as);
    absl::StatusOr<Client> client = parts_.gateway.ClientFor(*account, source);
    if (!client.ok()) return client.status();
    RequestContext context{.request = std::move(request),
                           .received_at = received_at,
                           .subject = std::move(subject),
                           .request_options = *std::move(request_options),
                           .account = *std::move(account),
                           .client = *std::move(client),
                           .source = std::move(source),
                           .gateway = parts_.gateway,
                           .metrics = parts_.metrics,
                           .config = CurrentConfig(),
                           .server = state_,
                           .worker_group = worker_group,
                           .writer = writer};
    return route.serve(context);
  }

  const Parts parts_;
  const std::string host_;
  const bool has_tls_;
  const std::shared_ptr<ServerState> state_ = std::make_shared<ServerState>();
  mutable std::mutex mutex_;
  std::shared_ptr<const config::Config> config_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const std::string& address,
                                                       const config::Config& config, Parts parts) {
  auto server = std::make_unique<ApiServer>(address, config, std::move(parts));
  if (absl::Status opened = server->Open(address, config.tls); !opened.ok()) return opened;
  return server;
}

}  // namespace waybill::http
