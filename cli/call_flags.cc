#include "cli/call_flags.h"

#include <utility>

#include "cli/client_flags.h"
#include "cli/failure.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/names.h"

namespace waybill::cli {
namespace {

constexpr Option<Delivery> kDelivery{"--delivery RULE", ReadDelivery, "persistent, transient or direct"};
constexpr Option<std::string> kKey{"--key KEY", ReadNonEmpty,
                                   "Messages with one key run one at a time, in order"};
constexpr Option<absl::Duration> kDelay{"--delay DURATION", wire::ParseDuration,
                                        "Deliver no sooner than this, as in 5s"};
constexpr Option<absl::Time> kAt{"--at TIME", ReadTime,
                                 "Deliver no sooner than this, as in 2030-01-31T09:00Z"};
constexpr Option<absl::Duration> kTtl{"--ttl DURATION", wire::ParseDuration,
                                      "Make it a dead letter unless it starts within this"};
constexpr Option<std::string> kIdempotencyKey{"--idempotency-key KEY", ReadNonEmpty,
                                              "A repeat with this key stores nothing and gives the first id"};
constexpr Option<Priority> kPriority{"--priority LEVEL", wire::ParsePriority, "low, normal, high or urgent"};
constexpr Option<std::string> kTenant{"--tenant TENANT", ReadNonEmpty,
                                      "Tenants take turns, and each can have limits"};
constexpr Option<int> kTenantWeight{"--tenant-weight N", wire::ParseTenantWeight,
                                    "How many messages the tenant starts in one turn"};
constexpr Option<absl::Duration> kDebounce{"--debounce DURATION", wire::ParseDuration,
                                           "Wait this long, and replace the one of its key that waits"};
constexpr Option<absl::Duration> kDebounceMax{"--debounce-max DURATION", wire::ParseDuration,
                                              "The longest wait; by default ten times --debounce"};

}  // namespace

std::vector<Parameter> WithCallFlags(std::vector<Parameter> own) {
  own.insert(own.end(), {kDelivery, kKey, kDelay, kAt, kTtl, kIdempotencyKey, kPriority, kTenant,
                         kTenantWeight, kDebounce, kDebounceMax, Repeated(kHeader)});
  return WithClientFlags(std::move(own));
}

absl::StatusOr<CallOptions> CallOptionsOf(const Arguments& arguments) {
  if (arguments.Has(kDelay) && arguments.Has(kAt)) return UsageError("give --delay or --at, not both");
  if (arguments.Has(kDebounce) && (arguments.Has(kDelay) || arguments.Has(kAt)))
    return UsageError("--debounce is a delay itself; leave out --delay and --at");
  if (arguments.Has(kDebounceMax) && !arguments.Has(kDebounce))
    return UsageError("--debounce-max needs --debounce");
  CallOptions options{.delivery = arguments.Find(kDelivery),
                      .key = arguments.Find(kKey).value_or(""),
                      .delay = arguments.Find(kDelay).value_or(absl::ZeroDuration()),
                      .at = arguments.Find(kAt),
                      .ttl = arguments.Find(kTtl).value_or(absl::InfiniteDuration()),
                      .idempotency_key = arguments.Find(kIdempotencyKey).value_or(""),
                      .timeout = TimeoutOf(arguments),
                      .priority = arguments.Find(kPriority).value_or(Priority::kNormal),
                      .tenant = arguments.Find(kTenant).value_or(""),
                      .tenant_weight = arguments.Find(kTenantWeight).value_or(1),
                      .debounce = arguments.Find(kDebounce).value_or(absl::ZeroDuration()),
                      .debounce_max = arguments.Find(kDebounceMax)};
  absl::StatusOr<Headers> headers = HeadersOf(arguments);
  if (!headers.ok()) return headers.status();
  options.headers = *std::move(headers);
  return options;
}

absl::StatusOr<Headers> HeadersOf(const Arguments& arguments) {
  Headers headers;
  for (const Header& header : arguments.All(kHeader)) {
    if (headers.insert(header).second) continue;
    return UsageError("--header: " + wire::Quoted(header.first) + " is given twice");
  }
  return headers;
}

absl::Status CloseAfterFailure(const Client& client, const absl::Status& failure, bool is_direct) {
  client.Close(absl::ZeroDuration()).IgnoreError();
  return CallError(failure, is_direct);
}

}  // namespace waybill::cli
