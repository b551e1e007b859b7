#include "broker/gateways/endpoints/headers.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/wire/ids.h"

namespace waybill::endpoints {
namespace {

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

bool IsReserved(std::string name) {
  // Servers in the manner of CGI take all three for the same.
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '.'; }, '-');
  return std::ranges::count(kReservedNames, name) > 0 ||
         std::ranges::any_of(kReservedPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

// gRPC's rule, which is the stricter.
bool IsName(std::string_view name) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && std::ranges::all_of(name, allowed);
}

bool IsText(std::string_view value) {
  return std::ranges::all_of(value, absl::ascii_isprint) && !value.starts_with(' ') && !value.ends_with(' ');
}

std::string PercentEncoded(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    if (absl::ascii_isgraph(c) && c != '%') {
      text += c;
    } else {
      absl::StrAppendFormat(&text, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return text;
}

std::string ContentTypeOf(const wire::Message& message) {
  if (!message.method().empty()) return "application/x-protobuf";
  for (const wire::Header& header : message.headers()) {
    if (absl::EqualsIgnoreCase(header.name(), "content-type") && !header.value().empty() &&
        IsText(header.value())) {
      return header.value();
    }
  }
  return "application/octet-stream";
}

}  // namespace

HeaderList HeadersFor(const wire::Message& message, int attempt, Protocol protocol) {
  HeaderList headers;
  const auto state = [&](const char* name, std::string_view value) {
    if (!value.empty()) headers.emplace_back(name, PercentEncoded(value));
  };
  state("waybill-id", wire::IdText(message.id()));
  state("waybill-source", absl::StrCat(message.source(), "@", message.id().node()));
  state("waybill-method", message.method());
  state("waybill-attempt", absl::StrCat(std::max(attempt, 1)));
  state("waybill-key", message.key());
  state("waybill-topic", message.topic());
  state("waybill-correlation-id", message.correlation());
  if (protocol == Protocol::kHttp) headers.emplace_back("content-type", ContentTypeOf(message));

  for (const wire::Header& header : message.headers()) {
    std::string name = absl::AsciiStrToLower(header.name());
    if (!IsName(name) || IsReserved(name)) continue;
    const bool fits =
        IsText(header.value()) || (protocol == Protocol::kGrpc && plain_grpc::IsBinaryName(name));
    headers.emplace_back(std::move(name), fits ? header.value() : PercentEncoded(header.value()));
  }
  return headers;
}

}  // namespace waybill::endpoints
