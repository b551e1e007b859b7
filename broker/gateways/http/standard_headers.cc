#include "broker/gateways/http/standard_headers.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

bool IsLowerHex(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool IsTraceId(const std::string& text, size_t digits) {
  return IsLowerHex(text, digits) && text != std::string(digits, '0');
}

// VERSION-TRACE-PARENT-FLAGS. Versions after 00 may have more fields.
bool IsTraceParent(const std::string& text) {
  const std::vector<std::string> fields = absl::StrSplit(text, '-');
  return fields.size() >= 4 && (fields.size() == 4 || fields[0] != "00") && IsLowerHex(fields[0], 2) &&
         fields[0] != "ff" && IsTraceId(fields[1], 32) && IsTraceId(fields[2], 16) &&
         IsLowerHex(fields[3], 2);
}

// The standard writes a key as a string of RFC 8941: in double quotes, with \" and \\ as its escapes, and
// perhaps with parameters after a semicolon. Most clients send it bare.
std::optional<std::string> UnquoteKey(const std::string& value) {
  if (!value.starts_with('"')) return value;
  std::string key;
  for (size_t i = 1; i < value.size(); ++i) {
    if (value[i] == '"')
      return i + 1 == value.size() || value[i + 1] == ';' ? std::optional(key) : std::nullopt;
    if (value[i] == '\\' && value[++i] != '"' && value[i] != '\\') break;
    key += value[i];
  }
  return std::nullopt;
}

}  // namespace

Headers TraceContextOf(const Request& request) {
  const std::string parent(request.Header("traceparent"));
  if (request.headers.count("traceparent") != 1 || !IsTraceParent(parent)) return {};
  Headers headers{{"traceparent", parent}};
  for (auto [state, end] = request.headers.equal_range("tracestate"); state != end; ++state) {
    std::string& joined = headers["tracestate"];
    absl::StrAppend(&joined, joined.empty() ? "" : ",", state->second);
  }
  return headers;
}

absl::StatusOr<std::string> IdempotencyKeyOf(const Request& request) {
  std::string key(request.Header("waybill-idempotency-key"));
  for (const auto& [name, value] : request.headers) {
    if (name != "idempotency-key" && name != "x-idempotency-key") continue;
    const std::string given = UnquoteKey(value).value_or("");
    if (given.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the header ", name, " is empty or badly quoted: ", wire::Quoted(value)));
    }
    if (!key.empty() && key != given) {
      return absl::InvalidArgumentError(absl::StrCat("the request has two idempotency keys, ",
                                                     wire::Quoted(key), " and ", wire::Quoted(given)));
    }
    key = given;
  }
  return key;
}

}  // namespace waybill::http
