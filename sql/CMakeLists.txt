find_package(ODBC REQUIRED)

waybill_library(sql
  SOURCES connection.cc database.cc diagnosis.cc statement.cc
  PUBLIC absl::function_ref absl::status absl::statusor absl::time
  PRIVATE ODBC::ODBC absl::strings)
