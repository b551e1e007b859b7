#include "broker/gateways/http/idempotency_key.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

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
