#include "broker/core/application/workplace.h"

#include "broker/core/application/terms.h"

namespace waybill::core {

wire::Delivery& Workplace::Deliver(const Instance& instance, uint64_t token, const std::string& method,
                                   size_t bytes, bool held) {
  Outbox& outbox = held ? commons.effects.held : commons.effects.prompt;
  wire::Delivery& delivery = *outbox.To(instance.connection, bytes).add_deliveries();
  delivery.set_token(token);
  delivery.set_attempt(1);
  delivery.set_round(instance.credit.round());
  delivery.set_time_limit_ms(TimeLimitFor(settings, method));
  return delivery;
}

}  // namespace waybill::core
