#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sql/connection.h"

namespace waybill::store {

// Narrows a PostgreSQL session's search_path to the one schema that holds the store's tables, or else will.
// The lease is named after that schema, so two brokers that find the same tables compete for the same lease.
//
// Returns a warning if the tables are not in the first schema of the path, since they may be another node's.
absl::StatusOr<std::optional<std::string>> PinSchema(sql::Connection& session);

}  // namespace waybill::store
