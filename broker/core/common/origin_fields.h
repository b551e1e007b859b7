#pragma once

#include <string>

#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Sets the fields of a message that only its first broker may set, whatever the sender wrote in them.
inline void SetOrigin(wire::Message& message, const Settings& settings, Millis now, const std::string& source,
                      wire::Rule rule) {
  message.mutable_id()->set_node(settings.node);
  message.set_source(source);
  message.set_rule(rule);
  message.set_accepted_at_ms(now);
  message.clear_trail();
  message.clear_routed();
  message.clear_carries_result();
  message.clear_subscribers();
  message.clear_request_status();
  message.clear_edit();
  message.clear_run();
  message.clear_partition();
  if (message.has_continuation()) message.mutable_continuation()->clear_key();
  if (rule == wire::DIRECT) return;
  if (message.delay_ms() > 0) message.set_due_at_ms(now + message.delay_ms());
  if (message.ttl_ms() > 0) message.set_expires_at_ms(now + message.ttl_ms());
  message.clear_delay_ms();
  message.clear_ttl_ms();
}

// Whether the message brings the end of a call back to its caller, as a result or a continuation.
inline bool IsResponse(const wire::Message& message) {
  return message.carries_result() || message.has_request_status();
}

// Whether the sender has asked to be told how the message ends.
inline bool ExpectsResponse(const wire::Message& message) {
  return message.interest() != wire::ONE_WAY || message.has_continuation();
}

}  // namespace waybill::core
