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

std::string Normalized(std::string_view text) {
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
  std::string host = Normalized(request.Header("host"));
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  // A request without a host is not from a browser.
  if (host.empty() || host == "localhost" || IsIpAddress(host) || host == Normalized(own) ||
      IsAmong(host, names))
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the Host ", wire::Quoted(host), " is not known as this broker's; add it to http_hosts"));
}

absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names) {
  if (!request.headers.contains("origin")) return absl::OkStatus();
  const std::string origin = Normalized(request.Header("origin"));
  // Both schemes count, since a proxy in front may terminate TLS.
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (!origin.starts_with(scheme)) continue;
    const std::string site = origin.substr(scheme.size());
    if (site == Normalized(request.Header("host")) || IsAmong(site, names)) return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      absl::StrCat("a page from the Origin ", wire::Quoted(origin), " may not use this API"));
}

std::optional<Response> CheckContent(const Request& request, bool must_be_json) {
  if (!request.has_body) return std::nullopt;
  for (auto [header, end] = request.headers.equal_range("content-encoding"); header != end; ++header) {
    const std::string coding = Normalized(header->second);
    if (coding.empty() || coding == "identity") continue;
    Response error = ClientErrorResponse(
        kUnsupportedMediaType, "send the body without the Content-Encoding " + wire::Quoted(coding));
    error.headers.emplace_back("Accept-Encoding", "identity");
    return error;
  }
  const std::string_view given = request.Header("content-type");
  const std::string type = Normalized(given.substr(0, given.find(';')));
  const bool is_form_type = type.empty() || type == "text/plain" || type == "multipart/form-data" ||
                            type == "application/x-www-form-urlencoded";
  if (must_be_json ? type == "application/json" : !is_form_type) return std::nullopt;
  return ClientErrorResponse(
      kUnsupportedMediaType,
      absl::StrCat(
          "the Content-Type is ", type.empty() ? "missing" : wire::Quoted(type), "; send ",
          must_be_json ? "application/json" : "one that no HTML form can, such as application/octet-stream"));
}

}  // namespace waybill::http
