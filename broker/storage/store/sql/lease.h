#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/storage/store/descriptor.h"
#include "sql/connection.h"

namespace waybill::store {

// The lease decides which broker is active. It is a lock of the active broker's session, so it is free the
// moment that broker dies, and a replica that is promoted starts without one. Each statement renews it: a
// standby ends a session that has been idle for `term`, which also rolls back whatever that had begun.
//
// The lease only decides when to take over. The epoch is what keeps two brokers from both committing.
//
// Waits about a second for it. UNAVAILABLE: another broker has it. For PostgreSQL and MySQL.
absl::Status TakeLease(sql::Connection& session, absl::Duration term);

// Replaces the lease for SQLite: a lock on a file beside the database, held until this is destroyed.
class SqliteLock {
 public:
  // FAILED_PRECONDITION: another broker has it.
  static absl::StatusOr<SqliteLock> Take(sql::Connection& session);

  // The free space of the database's file system.
  uint64_t FreeBytes() const;

 private:
  explicit SqliteLock(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
};

}  // namespace waybill::store
