#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sql/connection.h"

namespace waybill::store {

// Makes the session's commits as safe as a session can, and gives a warning for each setting of the server
// that could lose them. `may_fail_over` says that there are other servers to move to.
absl::StatusOr<std::vector<std::string>> SecureCommits(sql::Connection& session, bool may_fail_over);

}  // namespace waybill::store
