#pragma once

#include <string>

#include "absl/time/time.h"
#include "sql/odbc_string.h"

namespace waybill::sql {

// The SQLSTATE with which a PostgreSQL server refuses this login. Empty if it gives none within `timeout`.
//
// The ODBC driver reports 08001 for every failure to connect, with a text in the server's language. So this
// repeats the login through libpq, the library under that driver, which can be asked for the code.
std::string PostgresLoginSqlState(const OdbcString& odbc, absl::Duration timeout);

}  // namespace waybill::sql
