// Checks of TLS options. Drivers ignore a name or value that they do not know, and then connect in plain
// text.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sql/database.h"
#include "sql/odbc_string.h"

namespace waybill::sql {

// The value of a URL's option as its driver reads it, such as "1" for "true". INVALID_ARGUMENT if the driver
// would ignore the option.
absl::StatusOr<std::string> NormalizeUrlOption(Dialect dialect, const std::string& key,
                                               const std::string& value);

// INVALID_ARGUMENT if the driver would take one of its TLS options for "off".
absl::Status CheckTlsOptions(const OdbcString& odbc);

// Whether it has an option that only makes sense on an encrypted connection to MySQL.
bool AsksForMySqlTls(const OdbcString& odbc);

}  // namespace waybill::sql
