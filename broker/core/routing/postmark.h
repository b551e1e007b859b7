#pragma once

#include <string>

#include "broker/core/commons.h"

namespace waybill::core {

// Writes on a message what only the first broker may, and wipes whatever of that its sender wrote.
inline void Postmark(wire::Message& message, const Commons& commons, const std::string& source,
                     wire::Rule rule) {
  const Millis now = commons.now.wall;
  message.mutable_id()->set_node(commons.settings.node);
  message.set_source(source);
  message.set_rule(rule);
  message.set_accepted_at_ms(now);
  message.clear_trail();
  message.clear_routed();
  message.clear_carries_result();
  message.clear_subscribers();
  message.clear_request_status();
  if (message.has_continuation()) message.mutable_continuation()->clear_key();
  if (rule == wire::DIRECT) return;
  if (message.delay_ms() > 0) message.set_due_at_ms(now + message.delay_ms());
  if (message.ttl_ms() > 0) message.set_expires_at_ms(now + message.ttl_ms());
  message.clear_delay_ms();
  message.clear_ttl_ms();
}

}  // namespace waybill::core
