#include "broker/core/application/workplace.h"

#include <algorithm>

#include "broker/core/application/deeds.h"
#include "broker/core/application/terms.h"

namespace waybill::core {

wire::Delivery& Workplace::Deliver(const Instance& instance, uint64_t token, const std::string& method,
                                   const std::string& key, size_t bytes, bool held) {
  wire::Delivery& delivery = states.Deliver(instance.connection, token, key, bytes, held);
  delivery.set_token(token);
  delivery.set_attempt(1);
  delivery.set_round(instance.credit.round());
  delivery.set_time_limit_ms(TimeLimitFor(settings, method));
  return delivery;
}

bool Workplace::HasRoomFor(const wire::Outcome& outcome) const {
  return HasRoom(std::ranges::count(outcome.sends(), wire::TRANSIENT, &wire::Message::rule) > 0);
}

bool Workplace::HasRoom(bool for_transients) const {
  const uint64_t limit = commons.settings.transient_bytes;
  return commons.disk != admin::NodeStatus::DRAINING_ONLY &&
         (!for_transients || commons.transient_bytes <= limit + (limit / 4));
}

void Workplace::CommitDeeds(wire::Outcome& outcome, const std::string& key) {
  if (outcome.has_state() && !key.empty()) states.Write(key, outcome.state());
  PostSends(outcome, queue.name(), key, commons, mailbag);
}

}  // namespace waybill::core
