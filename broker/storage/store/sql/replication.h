#pragma once

#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"
#include "sql/connection.h"

namespace waybill::store {

// Asks a PostgreSQL primary about its replicas.
absl::StatusOr<Replication> ReadReplication(sql::Connection& session);

}  // namespace waybill::store
