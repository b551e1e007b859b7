// The records that belong to no queue and have no index.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/report.h"
#include "broker/tools/repair/store_writer.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {

// The node's record. If that is lost, makes one with the name `node`, which must then be given.
absl::StatusOr<storage::Node> ReadNode(DamagedStore& source, const std::string& node);

// Copies applications and their state. Each of `with_queues` that has lost its record gets an empty one.
void CopyApplications(DamagedStore& source, StoreWriter& target, const std::set<std::string>& with_queues,
                      Report& report);

// Copies the client sessions whose marks are intact.
void CopySessions(DamagedStore& source, StoreWriter& target, Report& report);

// Copies added nodes and routes, adverts, and what is known of each link.
void CopyNetwork(DamagedStore& source, StoreWriter& target);

}  // namespace waybill::repair
