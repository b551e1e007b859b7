// The tables Outbound and Inbound.
#pragma once

#include <memory>

#include "connector/exchange/queue_settings.h"
#include "connector/message.h"
#include "connector/tables/access.h"

namespace waybill::connector::exchange {

// Gives the queue's unsent rows. A delivered one gets its DateSent; a refused one its ErrorFlag, and a row in
// Log.
absl::StatusOr<std::unique_ptr<Source>> OpenOutbound(const DatabaseAccess& access,
                                                     const QueueSettings& queue);

// Makes a row of each message. One that is not text in the queue's code page goes to Log instead, as Base64.
absl::StatusOr<std::unique_ptr<Sink>> OpenInbound(const DatabaseAccess& access, const QueueSettings& queue,
                                                  const FlowContext& context);

}  // namespace waybill::connector::exchange
