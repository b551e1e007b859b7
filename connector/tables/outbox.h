#pragma once

#include <memory>
#include <string>

#include "connector/message.h"
#include "connector/tables/access.h"
#include "connector/tables/session.h"

namespace waybill::connector {

struct OutboxSettings {
  std::string table = "waybill_outbox";
  // Whom receivers see as the sender.
  std::string application = "Connector";
  absl::Duration poll_interval = absl::Milliseconds(100);
};

Session::Table OutboxTable(const OutboxSettings& settings);

// Gives the rows that programs have committed. A delivered one gets its sent_at, and a refused one its error.
absl::StatusOr<std::unique_ptr<Source>> OpenOutbox(const DatabaseAccess& access,
                                                   const OutboxSettings& settings);

}  // namespace waybill::connector
