#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/storage/store/store.h"
#include "sql/database.h"

namespace waybill::store {

struct SqlOptions {
  // Called for each setting of the server that could lose commits, or mix up two nodes' tables.
  std::function<void(const std::string&)> warn = [](const std::string& /*warning*/) {};
  // A broker that the database has not heard from for this long is replaced by one that opens the store.
  absl::Duration lease = absl::Seconds(4);
  // With several PostgreSQL servers, the store fails once a statement has had no answer for this long. That
  // is more than it takes to replace a synchronous replica, and less than it takes to replace a primary.
  absl::Duration answer_timeout = absl::Seconds(12);
};

// INVALID_ARGUMENT for a kind of database that cannot be a store.
absl::Status CheckSqlDialect(sql::Dialect dialect);

// Opens the store in a PostgreSQL, MySQL or SQLite database, and creates its tables if need be. A broker that
// had it open before can commit nothing more. Keys take at most 2,048 bytes.
//
// UNAVAILABLE: the database cannot be reached, or another broker is active on it. Both may be temporary.
absl::StatusOr<std::unique_ptr<Store>> OpenSql(const sql::Database& database, const SqlOptions& options = {});

}  // namespace waybill::store
