// Maps what a driver reports to the status codes that sql/connection.h lists.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "sql/database.h"
#include "sql/handle.h"
#include "sql/odbc_string.h"

namespace waybill::sql {

// The first diagnostic record of the last call on a handle. Decisions rest on its codes, since its text is in
// the server's language.
struct Diagnostic {
  static Diagnostic Of(const Handle& handle);

  absl::Status ToStatementStatus(Dialect dialect) const;
  absl::Status ToConnectStatus(const OdbcString& odbc) const;

  // The SQLSTATE.
  std::string state;
  // The database's own number for the error.
  int native = 0;
  // One line.
  std::string message;
};

}  // namespace waybill::sql
