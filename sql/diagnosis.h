// From what a driver reports to the codes that sql/connection.h lists.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "sql/database.h"
#include "sql/handle.h"

namespace waybill::sql {

// What the last call with a handle left behind.
struct Diagnosis {
  static Diagnosis Of(const Handle& handle);

  absl::Status OfStatement(Dialect dialect) const;
  // `odbc` is the connection string.
  absl::Status OfConnecting(const std::string& odbc) const;

  std::string state;
  // The database's own number for the error.
  int native = 0;
  // One line.
  std::string message;
};

}  // namespace waybill::sql
