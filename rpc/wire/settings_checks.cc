#include "rpc/wire/settings_checks.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"

namespace waybill::wire {
namespace {

constexpr uint32_t kMaxWeight = 1'000'000;
constexpr int kMaxRouteParts = 1000;
constexpr size_t kMaxAddressLength = 300;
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

}  // namespace

absl::Status CheckSettings(const admin::NodeSettings& node) {
  absl::Status status = CheckNodePattern(node.name());
  if (!node.address().empty()) {
    status.Update(IsFleet(node.name())
                      ? absl::InvalidArgumentError("a fleet has no address: its members dial out")
                      : CheckDialAddress(node.address()));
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
