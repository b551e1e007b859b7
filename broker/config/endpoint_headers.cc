#include "broker/config/endpoint_headers.h"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/config/files.h"
#include "broker/config/secret.h"

namespace waybill::config {
namespace {

constexpr size_t kMaxEndpointHeaders = 16;
constexpr size_t kMaxHeaderPartLength = 200;

// With these a sender could reframe or redirect the request, or speak for the broker or for a proxy.
constexpr std::array kReservedNames{"accept-encoding",
                                    "connection",
                                    "expect",
                                    "forwarded",
                                    "host",
                                    "http2-settings",
                                    "keep-alive",
                                    "te",
                                    "trailer",
                                    "transfer-encoding",
                                    "upgrade",
                                    "user-agent",
                                    "x-method-override",
                                    "x-original-url",
                                    "x-real-ip",
                                    "x-rewrite-url"};
constexpr std::array kReservedPrefixes{"content-", "grpc-",        "proxy",        "waybill-",
                                       "webhook-", "x-forwarded-", "x-http-method"};

// By gRPC's rule for names, which is stricter than HTTP's.
bool IsHeaderName(std::string_view name) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && std::ranges::all_of(name, allowed);
}

absl::Status CheckHeaderPrefix(std::string_view prefix) {
  if (prefix.size() <= kMaxHeaderPartLength && !prefix.starts_with(' ') &&
      std::ranges::all_of(prefix, absl::ascii_isprint))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a prefix is at most ", kMaxHeaderPartLength,
                                                 " characters of printable ASCII, and starts with no space"));
}

// Empty if there is none.
std::string ProblemWithHeaderName(const std::string& name, std::set<std::string>& taken) {
  if (!IsHeaderName(name) || name.size() > kMaxHeaderPartLength)
    return absl::StrCat("a header's name is at most ", kMaxHeaderPartLength,
                        " letters, digits, '-', '_' and '.'");
  if (!IsFreeHeaderName(name) || name.ends_with("-bin")) return "this header is reserved";
  if (!taken.insert(WithDashes(name)).second) return "this header is given twice";
  if (taken.size() > kMaxEndpointHeaders)
    return absl::StrCat("there are at most ", kMaxEndpointHeaders, " headers");
  return "";
}

void ReadHeaderSource(Section& table, const std::string& folder, admin::EndpointOptions::Header& header) {
  header.set_prefix(table.Text("prefix", CheckHeaderPrefix).value_or(""));
  header.set_file(ReadPath(table, "file", folder).value_or(""));
  header.set_env(table.Text("env", CheckVariableName).value_or(""));
  if (header.file().empty() == header.env().empty())
    table.CheckWhole(
        absl::InvalidArgumentError("the header " + header.name() + " needs either `file` or `env`"));
}

}  // namespace

std::string WithDashes(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '.'; }, '-');
  return name;
}

bool IsFreeHeaderName(const std::string& name) {
  const std::string dashed = WithDashes(name);
  return IsHeaderName(name) && std::ranges::count(kReservedNames, dashed) == 0 &&
         std::ranges::none_of(kReservedPrefixes,
                              [&](const char* prefix) { return dashed.starts_with(prefix); });
}

void ReadEndpointHeaders(Section& table, const std::string& folder, admin::ApplicationSettings& application) {
  table.Table("headers", [&](Section& headers) {
    std::set<std::string> taken;
    for (const std::string& key : headers.Keys()) {
      const std::string name = absl::AsciiStrToLower(key);
      std::string problem = ProblemWithHeaderName(name, taken);
      if (problem.empty() && headers.HasText(key))
        problem = R"(every reader sees the settings, so write { file = "PATH" } or { env = "NAME" })";
      if (!problem.empty()) {
        headers.Refuse(key, problem);
        continue;
      }
      admin::EndpointOptions::Header& header = *application.mutable_endpoint_options()->add_headers();
      header.set_name(name);
      headers.Table(key, [&](Section& source) {
        ReadHeaderSource(source, folder, header);
        // Nodes that share the file and do not have the application need not have its secrets.
        if (!application.nodes().empty() || source.has_problems()) return;
        const absl::StatusOr<SecretPlace> place = source.Locate(header.file());
        source.CheckWhole(place.ok() && *place == SecretPlace::kHere ? SecretOf(header).status()
                                                                     : place.status());
      });
    }
  });
}

absl::StatusOr<std::string> SecretOf(const admin::EndpointOptions::Header& header) {
  absl::StatusOr<std::string> secret =
      header.file().empty() ? SecretFromEnvironment(header.env()) : SecretFromFile(header.file());
  if (secret.ok() && std::ranges::all_of(*secret, absl::ascii_isprint)) return secret;
  return absl::FailedPreconditionError(
      absl::StrCat("the header ", header.name(), ": ",
                   secret.ok() ? "its value must be printable ASCII" : secret.status().message()));
}

}  // namespace waybill::config
