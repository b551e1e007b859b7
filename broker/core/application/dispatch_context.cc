#include "broker/core/application/dispatch_context.h"

#include <utility>

#include "broker/core/application/effective_settings.h"
#include "broker/core/common/origin_fields.h"
#include "rpc/wire/limits.h"

namespace waybill::core {

OutgoingDelivery DispatchContext::NewDelivery(const Instance& instance, uint64_t token,
                                              const std::string& method) const {
  OutgoingDelivery delivery{.connection = instance.connection, .may_join_run = instance.takes_runs};
  delivery.fields.set_token(token);
  delivery.fields.set_attempt(1);
  if (deps.settings.delivers_time) delivery.fields.set_now_ms(deps.now.wall);
  delivery.fields.set_round(instance.credit.round());
  delivery.fields.set_time_limit_ms(TimeLimitFor(settings, method));
  return delivery;
}

void DispatchContext::CountStart(const wire::Message& call) {
  if (limiter.empty()) return;
  limiter.OnStarted(call, deps.now.steady);
  direct_started_last = call.rule() == wire::DIRECT;
}

void DispatchContext::CountEnd(const wire::Message& call) {
  if (limiter.empty()) return;
  limiter.OnEnded(call);
  queue.fifos().WakeTenant(call.tenant());
}

bool DispatchContext::HasRoomFor(const wire::Outcome& outcome, uint64_t reply_bytes,
                                 uint64_t freed_bytes) const {
  uint64_t added = reply_bytes + outcome.state().value().size();
  for (const wire::Message& send : outcome.sends()) {
    if (!send.topic().empty() && deps.pending_sends.IsBackedUp(send)) return false;
    if (send.rule() != wire::TRANSIENT) {
      added += wire::Weight(send);
    } else if (!deps.memory.AllowsTransientOutcome()) {
      return false;
    }
  }
  if (added == 0 || deps.disk.Allows(added, freed_bytes)) return true;
  deps.disk.ReportWaiting();
  return false;
}

void DispatchContext::CommitEffects(wire::Outcome& outcome, const std::string& key) {
  if (outcome.has_state() && !key.empty()) states.Write(key, outcome.state());
  for (wire::Message& send : *outcome.mutable_sends()) {
    SetOrigin(send, deps.settings, deps.now.wall, queue.name(), send.rule());
    if (send.destination().empty()) {
      send.set_destination(queue.name() + "@" + deps.settings.node);
      send.set_routed(true);
    }
    if (send.has_continuation()) send.mutable_continuation()->set_key(key);

    deps.pending_sends.Add(std::move(send));
  }
}

}  // namespace waybill::core
