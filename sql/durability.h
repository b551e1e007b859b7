// The settings that decide whether a commit survives a crash of the database server.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sql/connection.h"

namespace waybill::sql {

// Makes the session's commits as durable as a session can, and returns a warning for each setting of the
// server that could still lose them. `may_fail_over` says that there are other servers to move to.
absl::StatusOr<std::vector<std::string>> RequireDurableCommits(Connection& session, bool may_fail_over);

// Waits until what the session has committed is on disk. That takes up to a second on a MySQL server that
// does not flush its log at each commit, which a session cannot change. Elsewhere it returns at once.
absl::Status AwaitLogFlush(Connection& session);

}  // namespace waybill::sql
