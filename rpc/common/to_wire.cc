#include "rpc/common/to_wire.h"

#include <algorithm>
#include <utility>

#include "rpc/common/clock.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"

namespace waybill::internal {

namespace {

// Options that contradict each other give a message that wire::CheckMessage() refuses.
void SetDebounce(const CallOptions& options, wire::Message& message) {
  constexpr int kDefaultMaxFactor = 10;
  if (options.delay > absl::ZeroDuration() || options.at) return message.set_debounce_max_ms(-1);
  message.set_delay_ms(CeilMillis(options.debounce));
  const absl::Duration longest = options.debounce_max.value_or(kDefaultMaxFactor * options.debounce);
  const bool is_too_short = longest < options.debounce;
  message.set_debounce_max_ms(
      is_too_short ? -1 : CeilMillis(std::min(longest, absl::Milliseconds(wire::kMaxSpanMs))));
}

}  // namespace

wire::Rule RuleOf(Delivery delivery) {
  if (delivery == Delivery::kDirect) return wire::DIRECT;
  return delivery == Delivery::kTransient ? wire::TRANSIENT : wire::PERSISTENT;
}

wire::RetryPolicy ToWireRetry(const RetryPolicy& policy) {
  wire::RetryPolicy result;
  result.set_attempts(policy.attempts);
  result.set_first_ms(CeilMillis(Bounded(policy.first)));
  result.set_max_ms(CeilMillis(Bounded(policy.max)));
  return result;
}

wire::Message ToWireMessage(std::string_view method, std::string payload, const CallOptions& options) {
  wire::Message message;
  if (!method.empty()) message.set_method(method.data(), method.size());
  message.set_payload(std::move(payload));
  if (!options.key.empty()) message.set_key(options.key);
  if (!options.idempotency_key.empty()) message.set_idempotency_key(options.idempotency_key);
  if (!options.correlation_id.empty()) message.set_correlation(options.correlation_id);
  if (!options.parent.empty()) *message.mutable_parent() = ToWire(options.parent);
  for (const auto& [name, value] : options.headers) {
    wire::Header& header = *message.add_headers();
    header.set_name(name);
    header.set_value(value);
  }
  // A delay or time that has passed means "now"; a time to live that has passed, "at once".
  if (options.delay > absl::ZeroDuration()) message.set_delay_ms(CeilMillis(options.delay));
  if (options.at) message.set_due_at_ms(std::max<int64_t>(1, CeilMillis(*options.at - absl::UnixEpoch())));
  if (options.ttl != absl::InfiniteDuration())
    message.set_ttl_ms(std::max<int64_t>(1, CeilMillis(options.ttl)));
  message.set_priority(static_cast<wire::Priority>(options.priority));
  if (!options.tenant.empty()) message.set_tenant(options.tenant);
  if (options.tenant_weight != 1)
    message.set_tenant_weight(options.tenant_weight < 1 ? UINT32_MAX : options.tenant_weight);
  if (options.debounce > absl::ZeroDuration()) SetDebounce(options, message);
  return message;
}

absl::Status CheckOptionsOf(const Context::Sent& sent) {
  wire::Message message = ToWireMessage(sent.method, "", sent.options);
  message.set_rule(RuleOf(*sent.options.delivery));
  return wire::CheckSend(message, UINT64_MAX);
}

void InheritFromHandler(const Context& context, CallOptions& options) {
  if (options.parent.empty()) options.parent = context.id();
  if (options.correlation_id.empty()) options.correlation_id = context.correlation_id();
  // W3C trace context. A tracer's interceptor that sets a parent of its own also owns the state.
  if (options.headers.contains("traceparent")) return;
  for (const char* name : {"traceparent", "tracestate"}) {
    if (const auto header = context.headers().find(name); header != context.headers().end())
      options.headers.insert(*header);
  }
}

}  // namespace waybill::internal
