#pragma once

#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/outcome_handler.h"

namespace waybill::core {

inline bool IsThrottled(const wire::Outcome& outcome) {
  return outcome.verdict() == wire::Outcome::RETRY && outcome.throttle() != wire::Outcome::NOT_THROTTLED;
}

// Acts on a queued delivery whose receiver has asked for a pause. It pauses the endpoint or the application,
// and puts the messages back without using up an attempt.
//
// A message that would always be throttled must not do that for ever. So one that is throttled a second time,
// with successes in between, is made the probe. A receiver that was only busy takes it then. If it is
// throttled again, the fault is its own: it uses up an attempt, and causes no pause.
void HandleThrottled(DispatchContext& context, OutcomeHandler& outcomes, Instance& instance,
                     const DeliveryBatch& batch, wire::Outcome& outcome);

}  // namespace waybill::core
