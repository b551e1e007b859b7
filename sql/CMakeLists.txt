find_package(PkgConfig REQUIRED)
find_package(ODBC REQUIRED)
pkg_check_modules(odbcinst REQUIRED IMPORTED_TARGET odbcinst)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

waybill_library(sql
  SOURCES connection.cc database.cc diagnostic.cc durability.cc odbc_string.cc postgres_login.cc
          socket_watchdog.cc statement.cc tls_options.cc
  PUBLIC absl::function_ref absl::status absl::statusor absl::time
  PRIVATE ODBC::ODBC PkgConfig::libpq PkgConfig::odbcinst absl::strings)
