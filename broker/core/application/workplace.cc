#include "broker/core/application/workplace.h"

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

void Workplace::CommitDeeds(wire::Outcome& outcome, const std::string& key) {
  if (outcome.has_state() && !key.empty()) states.Write(key, outcome.state());
  PostSends(outcome, queue.name(), key, commons, mailbag);
}

}  // namespace waybill::core
