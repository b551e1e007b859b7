#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"
#include "sql/connection.h"

namespace waybill::store {

// Asks a PostgreSQL primary about its replicas.
absl::StatusOr<Replication> ReadReplication(sql::Connection& session);

// Whether the database has the view `waybill_machines`, which `waybill cluster init` sets up.
absl::StatusOr<bool> HasMachineReports(sql::Connection& session);
absl::StatusOr<std::vector<Replication::Machine>> ReadMachineReports(sql::Connection& session);

// The room on the fullest disk. Nothing if no machine reports any.
std::optional<uint64_t> LeastFreeBytes(const Replication& replication);

}  // namespace waybill::store
