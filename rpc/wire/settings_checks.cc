#include "rpc/wire/settings_checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"

namespace waybill::wire {
namespace {

constexpr uint32_t kMaxWeight = 1'000'000;
constexpr int kMaxRouteParts = 1000;
constexpr size_t kMaxAddressLength = 300;
constexpr size_t kMaxEndpointLength = 2000;
constexpr int kMaxEndpoints = 16;
constexpr uint32_t kMaxEndpointConcurrency = 1024;
constexpr uint32_t kMaxPort = 65'535;

absl::Status CheckDialAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  const bool has_port = colon != std::string::npos && colon > 0 &&
                        absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 && port <= kMaxPort &&
                        !absl::StrContains(address, "/");
  const bool is_socket = absl::StartsWith(address, "unix:") && address != "unix:";
  if (address.size() <= kMaxAddressLength && (has_port || is_socket)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad address ", Quoted(address), ": write HOST:PORT or unix:PATH"));
}

absl::Status CheckFilter(const admin::RouteSettings::Filter& filter) {
  absl::Status status;
  for (const std::string* node : {&filter.to_node(), &filter.from_node()}) {
    if (!node->empty() && *node != "this") status.Update(CheckNodePattern(*node));
  }
  for (const std::string* application : {&filter.to_application(), &filter.from_application()}) {
    if (!application->empty()) status.Update(CheckName("application", *application));
  }
  const std::string& method = filter.method();
  if (!method.empty())
    status.Update(CheckMethodName(absl::StrContains(method, "/") ? method : method + "/Method"));
  return status;
}

absl::Status CheckTarget(const admin::RouteSettings::Target& target) {
  if (target.weight() > kMaxWeight)
    return absl::InvalidArgumentError(absl::StrCat("a weight is at most ", kMaxWeight));
  const std::string& address = target.address();
  return address.starts_with('@') ? CheckName("node", address.substr(1)) : Address(address).Check();
}

absl::Status CheckClientCertificate(const admin::ApplicationSettings& application) {
  const admin::EndpointOptions& options = application.endpoint_options();
  if (options.certificate().empty() != options.key().empty())
    return absl::InvalidArgumentError("an endpoint's `certificate` and `key` go together");
  const auto has_tls = [](const std::string& url) {
    return absl::StartsWithIgnoreCase(url, "https:") || absl::StartsWithIgnoreCase(url, "grpcs:");
  };
  if (options.certificate().empty() || std::ranges::all_of(application.endpoints(), has_tls))
    return absl::OkStatus();
  return absl::InvalidArgumentError("with a client certificate, each endpoint must be https:// or grpcs://");
}

}  // namespace

absl::Status CheckEndpoint(std::string_view url) {
  const size_t scheme_end = url.find("://");
  const std::string scheme = absl::AsciiStrToLower(Absl(url.substr(0, scheme_end)));
  const std::string rest(scheme_end == std::string_view::npos ? "" : url.substr(scheme_end + 3));
  const std::string host = rest.substr(0, rest.find_first_of("/?#"));
  if (absl::StrContains(host, '@'))
    return absl::InvalidArgumentError("an endpoint holds no user or password, since every reader sees it");
  const bool is_grpc = (scheme == "grpc" || scheme == "grpcs") && CheckDialAddress(rest).ok();
  const bool is_http = (scheme == "http" || scheme == "https") && !host.empty();
  if ((is_grpc || is_http) && url.size() <= kMaxEndpointLength &&
      std::ranges::all_of(url, absl::ascii_isgraph))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad endpoint ", Quoted(url),
                   ": write grpc://HOST:PORT, grpcs://HOST:PORT, http://... or https://..."));
}

absl::Status CheckEndpoints(const admin::ApplicationSettings& application) {
  const admin::EndpointOptions& options = application.endpoint_options();
  absl::Status status;
  for (const std::string& url : application.endpoints()) status.Update(CheckEndpoint(url));
  if (application.endpoints_size() > kMaxEndpoints || options.concurrency() > kMaxEndpointConcurrency) {
    status.Update(absl::InvalidArgumentError(absl::StrCat("an application has at most ", kMaxEndpoints,
                                                          " endpoints, each with a concurrency of at most ",
                                                          kMaxEndpointConcurrency)));
  }
  if (options.timeout_ms() < 0 || options.timeout_ms() > kMaxSpanMs)
    status.Update(absl::InvalidArgumentError("an endpoint's timeout must be between zero and 100 years"));
  if (!options.secret_file().empty() && !options.secret_env().empty())
    status.Update(absl::InvalidArgumentError("a secret comes from a file or from the environment, not both"));
  if (!admin::EndpointOptions::Format_IsValid(options.format()))
    status.Update(absl::InvalidArgumentError("an endpoint's format must be protobuf or json"));
  if (!options.account().empty()) status.Update(CheckName("account", options.account()));
  status.Update(CheckClientCertificate(application));
  return status;
}

absl::Status CheckSettings(const admin::NodeSettings& node) {
  absl::Status status = CheckNodePattern(node.name());
  if (!node.address().empty()) {
    if (IsFleet(node.name()))
      status.Update(absl::InvalidArgumentError("a fleet has no address: its members dial out"));
    for (const std::string& address : SplitAddresses(node.address()))
      status.Update(CheckDialAddress(address));
  }
  for (const std::string& link : node.links()) {
    status.Update(CheckNodePattern(link));
    if (link == node.name())
      status.Update(absl::InvalidArgumentError(absl::StrCat("node ", Quoted(link), " links to itself")));
  }
  return status;
}

absl::Status CheckSettings(const admin::RouteSettings& route) {
  absl::Status status = CheckName("route", route.name());
  if (route.match().empty() || route.to().empty() || route.match_size() > kMaxRouteParts ||
      route.to_size() > kMaxRouteParts) {
    status.Update(absl::InvalidArgumentError(absl::StrCat("route ", Quoted(route.name()), " needs 1 to ",
                                                          kMaxRouteParts,
                                                          " filters to match, and as many destinations")));
  }
  for (const std::string& node : route.nodes()) status.Update(CheckNodePattern(node));
  for (const auto& filter : route.match()) status.Update(CheckFilter(filter));
  for (const auto& target : route.to()) status.Update(CheckTarget(target));
  return status;
}

}  // namespace waybill::wire
