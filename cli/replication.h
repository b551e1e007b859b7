// Shows which broker is active, and whether its commits are replicated.
#pragma once

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

view::JsonObject ReplicationJson(const admin::ReplicationStatus& replication);
void PrintReplication(const admin::ReplicationStatus& replication);

}  // namespace waybill::cli
