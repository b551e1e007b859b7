#include "broker/config/telemetry_table.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "broker/config/files.h"

namespace waybill::config {
namespace {

// Its errors do not quote the URL, which may hold a password.
absl::Status CheckCollectorUrl(std::string_view url) {
  const size_t host = url.starts_with("http://") ? 7 : url.starts_with("https://") ? 8 : 0;
  if (host == 0 || url.size() == host || url[host] == '/' || url[host] == ':' ||
      !std::ranges::all_of(url, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        R"(expected the address of a collector's OTLP/HTTP port, such as "http://127.0.0.1:4318")");
  }
  if (url.find_first_of("@?#") == std::string_view::npos) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the URL takes no user, query or fragment; give a credential as token_file or token_env");
}

absl::Status CheckServiceName(std::string_view name) {
  constexpr size_t kMaxLength = 200;
  if (!name.empty() && name.size() <= kMaxLength && std::ranges::all_of(name, absl::ascii_isprint))
    return absl::OkStatus();
  return absl::InvalidArgumentError("it takes 1 to 200 printable ASCII characters");
}

absl::Status CheckTokenHeader(std::string_view name) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (!name.empty() && std::ranges::all_of(name, is_allowed)) return absl::OkStatus();
  return absl::InvalidArgumentError("a header's name is letters, digits, '-' and '_'");
}

std::string TracesUrl(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  return url.ends_with("/v1/traces") ? url : url + "/v1/traces";
}

std::string ReadCredentialHeader(Section& table, const std::string& folder) {
  const std::optional<std::string> token = ReadSecret(table, "token", folder, 1);
  const std::optional<std::string> header = table.Text("token_header", CheckTokenHeader);
  if (header && !token)
    table.CheckWhole(absl::InvalidArgumentError("token_header needs token_file or token_env"));
  if (!token) return "";
  if (!std::ranges::all_of(*token, absl::ascii_isprint))
    table.CheckWhole(absl::InvalidArgumentError("the token must be printable ASCII, to fit in a header"));
  return (header ? *header + ": " : "Authorization: Bearer ") + *token;
}

}  // namespace

void ReadTelemetry(Section& table, Config& config) {
  Telemetry& telemetry = config.telemetry;
  if (const std::optional<std::string> url = table.Text("otlp", CheckCollectorUrl))
    telemetry.url = TracesUrl(*url);
  config.settings.makes_spans = !telemetry.url.empty();
  config.settings.trace_sample = table.Share("sample").value_or(config.settings.trace_sample);
  telemetry.service_name = table.Text("service_name", CheckServiceName).value_or(telemetry.service_name);
  telemetry.credential_header = ReadCredentialHeader(table, config.folder);
  telemetry.authority = ReadPath(table, "authority", config.folder).value_or("");
}

}  // namespace waybill::config
