#include "broker/gateways/common/request_options.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/common/trace_context.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/names.h"
#include "rpc/wire/reply_cursor.h"
#include "rpc/wire/units.h"

namespace waybill::gateway {
namespace {

constexpr std::string_view kPrefix = "waybill-";
constexpr std::array kAddedForEndpoints{"id", "source", "method", "attempt", "stored", "topic"};

template <typename Field, typename Value>
absl::Status Set(Field& field, absl::StatusOr<Value> value) {
  if (!value.ok()) return value.status();
  field = *std::move(value);
  return absl::OkStatus();
}

absl::StatusOr<Delivery> ReadDelivery(const std::string& text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "persistent") return Delivery::kPersistent;
  if (word == "transient") return Delivery::kTransient;
  if (word == "direct") return Delivery::kDirect;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not persistent, transient or direct");
}

absl::StatusOr<bool> ReadWait(const std::string& text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "result" || word == "accepted") return word == "result";
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not result or accepted");
}

absl::Status ReadOption(const std::string& name, const std::string& value, RequestOptions& request_options) {
  CallOptions& options = request_options.options;
  const absl::StatusOr<std::string> text = value;
  if (name == "to") return request_options.to.emplace(value).Check();
  if (name == "as") return wire::CheckName("application", request_options.as = value);
  if (name == "wait") return Set(request_options.waits_for_result, ReadWait(value));
  if (name == "stream") return Set(request_options.stream, MessageId::Parse(value));
  if (name == "after") return Set(request_options.after, wire::ParseReplyNumber(value));
  if (name == "delivery") return Set(options.delivery, ReadDelivery(value));
  if (name == "key") return Set(options.key, text);
  if (name == "idempotency-key") return Set(options.idempotency_key, text);
  if (name == "correlation-id") return Set(options.correlation_id, text);
  if (name == "delay") return Set(options.delay, wire::ParseDuration(value));
  if (name == "at") return Set(options.at, wire::ParseTime(value));
  if (name == "ttl") return Set(options.ttl, wire::ParseDuration(value));
  if (name == "timeout") return Set(options.timeout, wire::ParseDuration(value));
  if (name == "priority") return Set(options.priority, wire::ParsePriority(value));
  if (name == "tenant") return Set(options.tenant, text);
  if (name == "tenant-weight") return Set(options.tenant_weight, wire::ParseTenantWeight(value));
  if (name == "debounce") return Set(options.debounce, wire::ParseDuration(value));
  if (name == "debounce-max") return Set(options.debounce_max, wire::ParseDuration(value));
  if (std::ranges::count(kAddedForEndpoints, name) > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "it is unknown" +
      wire::DidYouMean(name, {"to", "as", "wait", "stream", "after", "delivery", "key", "idempotency-key",
                              "correlation-id", "delay", "at", "ttl", "timeout", "priority", "tenant",
                              "tenant-weight", "debounce", "debounce-max"}));
}

}  // namespace

absl::StatusOr<RequestOptions> ReadRequestOptions(const std::multimap<std::string, std::string>& metadata) {
  RequestOptions request_options;
  for (const auto& [name, value] : metadata) {
    if (!name.starts_with(kPrefix)) continue;
    const absl::Status read = metadata.count(name) > 1
                                  ? absl::InvalidArgumentError("it is given twice")
                                  : ReadOption(name.substr(kPrefix.size()), value, request_options);
    if (!read.ok()) return absl::InvalidArgumentError(absl::StrCat(wire::Quoted(name), ": ", read.message()));
  }
  request_options.options.headers = TraceContextIn(metadata);
  return request_options;
}

}  // namespace waybill::gateway
