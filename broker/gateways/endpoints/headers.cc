#include "broker/gateways/endpoints/headers.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "broker/config/endpoint_headers.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/wire/ids.h"

namespace waybill::endpoints {
namespace {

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
  const auto is_allowed = [](char c) { return c == '\t' || !absl::ascii_iscntrl(c); };
  for (const wire::Header& header : message.headers()) {
    if (!absl::EqualsIgnoreCase(header.name(), "content-type")) continue;
    const absl::string_view type = absl::StripAsciiWhitespace(header.value());
    if (!type.empty() && std::ranges::all_of(type, is_allowed)) return std::string(type);
  }
  return "application/octet-stream";
}

// By W3C Trace Context: VERSION-TRACE_ID-PARENT_ID-FLAGS, and after version 00 perhaps more fields.
bool IsTraceparent(const std::string& value) {
  const std::vector<absl::string_view> fields = absl::StrSplit(value, '-');
  const auto is_hex = [&](size_t field, size_t digits) {
    return fields[field].size() == digits &&
           fields[field].find_first_not_of("0123456789abcdef") == absl::string_view::npos;
  };
  const auto is_zero = [&](size_t field) {
    return fields[field].find_first_not_of('0') == absl::string_view::npos;
  };
  return fields.size() >= 4 && IsText(value) && is_hex(0, 2) && is_hex(1, 32) && is_hex(2, 16) &&
         is_hex(3, 2) && fields[0] != "ff" && !is_zero(1) && !is_zero(2) &&
         (fields.size() == 4 || !is_zero(0));
}

// A tracestate means nothing without its traceparent, so both go. Two traceparents are invalid too.
void DropInvalidTraceContext(HeaderList& headers) {
  int count = 0;
  bool valid = true;
  for (const auto& [name, value] : headers) {
    if (name == "traceparent") valid = ++count == 1 && IsTraceparent(value);
  }
  if (valid) return;
  std::erase_if(headers, [](const auto& header) {
    return header.first == "traceparent" || header.first == "tracestate";
  });
}

}  // namespace

HeaderList HeadersFor(const wire::Message& message, int attempt, Protocol protocol) {
  HeaderList headers;
  const auto add = [&](const char* name, std::string_view value) {
    if (!value.empty()) headers.emplace_back(name, PercentEncoded(value));
  };
  add("waybill-id", wire::IdText(message.id()));
  add("waybill-source", absl::StrCat(message.source(), "@", message.id().node()));
  add("waybill-method", message.method());
  add("waybill-attempt", absl::StrCat(std::max(attempt, 1)));
  add("waybill-key", message.key());
  add("waybill-tenant", message.tenant());
  add("waybill-topic", message.topic());
  add("waybill-correlation-id", message.correlation());
  if (protocol == Protocol::kHttp) headers.emplace_back("content-type", ContentTypeOf(message));

  for (const wire::Header& header : message.headers()) {
    std::string name = absl::AsciiStrToLower(header.name());
    if (!config::IsFreeHeaderName(name)) continue;
    const bool fits =
        IsText(header.value()) || (protocol == Protocol::kGrpc && plain_grpc::IsBinaryName(name));
    headers.emplace_back(std::move(name), fits ? header.value() : PercentEncoded(header.value()));
  }
  DropInvalidTraceContext(headers);
  return headers;
}

void SetHeader(HeaderList& headers, const std::string& name, std::string value) {
  const std::string dashed = config::WithDashes(name);
  std::erase_if(headers, [&](const auto& header) { return config::WithDashes(header.first) == dashed; });
  headers.emplace_back(name, std::move(value));
}

}  // namespace waybill::endpoints
