#include "broker/core/application/throttle_handler.h"

#include <algorithm>
#include <utility>

#include "rpc/wire/limits.h"

namespace waybill::core {

void HandleThrottled(DispatchContext& context, OutcomeHandler& outcomes, Instance& instance,
                     const DeliveryBatch& batch, wire::Outcome& outcome) {
  ++context.throttled;
  const bool is_endpoint = outcome.throttle() == wire::Outcome::THIS_INSTANCE;
  BackOff& back_off = is_endpoint ? instance.back_off : context.back_off;
  const uint64_t token = outcome.token();
  const Millis asked = std::clamp<Millis>(outcome.retry_after_ms(), 0, wire::kMaxSpanMs);
  const Entry& first = *batch[0];
  const bool is_suspected = first.throttled_token != 0 && back_off.HasSucceededSince(first.throttled_token);
  // A suspected message probes until it has waited as long as was enough for another.
  const bool fails_as_probe = back_off.IsProbe(token) && (asked > 0 || back_off.OutlastsTheLast());
  const bool is_at_fault =
      (is_suspected && fails_as_probe) || (first.state.throttled_alone() && !back_off.is_probing());
  for (Entry* entry : batch) {
    entry->state.clear_crashes();
    // Deliveries that are under way may have reached the receiver first, so their success says nothing.
    if (is_at_fault || !is_suspected) entry->throttled_token = context.last_token;
    if (is_at_fault) entry->state.set_throttled_alone(true);
  }

  if (is_at_fault) {
    back_off.ProbeNext();
    OutcomeHandler::Failure failure{std::move(*outcome.mutable_error())};
    if (asked > 0) failure.retry_after = asked;
    return outcomes.FailAttempt(instance, batch, failure);
  }

  const Millis pause = back_off.Pause(token, asked, context.deps.now.steady);
  const bool others_serve = is_endpoint && context.instances.AnyWithoutBackOff();
  for (Entry* entry : batch) {
    *entry->state.mutable_last_error() = outcome.error();
    if (instance.router_batch > 0 || others_serve || (is_suspected && asked <= BackOff::kMaxPause)) {
      context.queue.GiveBack(*entry);
    } else if (asked > BackOff::kMaxPause) {
      context.queue.Retry(*entry, asked);
    } else {
      // Deferrals end after the dispatch, so another message probes if there is one.
      context.queue.Defer(*entry, pause, kBackOffReason);
    }
  }
}

}  // namespace waybill::core
