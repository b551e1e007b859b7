#include "broker/gateways/http/site_checks.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/responses.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

std::string Folded(std::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(wire::Absl(text)));
}

bool IsAmong(const std::string& host, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const auto& name) { return absl::EqualsIgnoreCase(name, host); });
}

bool IsIpAddress(const std::string& host) {
  in6_addr ignored{};
  if (host.starts_with('[') && host.ends_with(']'))
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ignored) == 1;
  return inet_pton(AF_INET, host.c_str(), &ignored) == 1;
}

}  // namespace

absl::Status CheckHost(const Request& request, const std::string& own,
                       const std::vector<std::string>& names) {
  std::string host = Folded(request.Header("host"));
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  // A browser always names one.
  if (host.empty() || host == "localhost" || IsIpAddress(host) || host == Folded(own) || IsAmong(host, names))
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the Host ", wire::Quoted(host), " is not known as this broker's; add it to http_hosts"));
}

absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names) {
  if (!request.headers.contains("origin")) return absl::OkStatus();
  const std::string origin = Folded(request.Header("origin"));
  // Either scheme, since a proxy in front may end TLS.
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (!origin.starts_with(scheme)) continue;
    const std::string site = origin.substr(scheme.size());
    if (site == Folded(request.Header("host")) || IsAmong(site, names)) return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      absl::StrCat("a page from the Origin ", wire::Quoted(origin), " may not use this API"));
}

std::optional<Response> CheckContent(const Request& request, bool must_be_json) {
  if (!request.has_body) return std::nullopt;
  if (const std::string coding = Folded(request.Header("content-encoding"));
      !coding.empty() && coding != "identity") {
    return Refusal(kWrongContentType,
                   absl::StrCat("send the body without the Content-Encoding ", wire::Quoted(coding)));
  }
  const std::string_view given = request.Header("content-type");
  const std::string type = Folded(given.substr(0, given.find(';')));
  const bool is_a_forms = type.empty() || type == "text/plain" || type == "multipart/form-data" ||
                          type == "application/x-www-form-urlencoded";
  if (must_be_json ? type == "application/json" : !is_a_forms) return std::nullopt;
  return Refusal(
      kWrongContentType,
      absl::StrCat(
          "the Content-Type is ", type.empty() ? "missing" : wire::Quoted(type), "; send ",
          must_be_json ? "application/json" : "one that no HTML form can, such as application/octet-stream"));
}

}  // namespace waybill::http
