#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connector/message.h"
#include "connector/tables/access.h"
#include "connector/tables/session.h"

namespace waybill::connector {

struct InboxSettings {
  // The application whose messages become rows.
  std::string application{};
  std::string table = "waybill_inbox";
  // How long a message is recognised if it comes again.
  absl::Duration keep_ids = absl::Hours(24 * 7);
};

// The inbox, and the table of the ids that it has seen. That is apart so that programs may delete their rows.
std::vector<Session::Table> InboxTables(const InboxSettings& settings);

// Makes a row of each message whose id it has not seen.
absl::StatusOr<std::unique_ptr<Sink>> OpenInbox(const DatabaseAccess& access, const InboxSettings& settings,
                                                const FlowContext& context = {});

}  // namespace waybill::connector
