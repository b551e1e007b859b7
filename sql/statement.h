#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "sql/database.h"
#include "sql/handle.h"
#include "sql/values.h"

namespace waybill::sql {

// One SQL statement on a connection, which must outlive it.
class Statement {
 public:
  struct Result {
    int64_t count = 0;
    Rows rows;
    // Set if the statement succeeded with a warning.
    std::optional<std::string> warning;
  };

  Statement(const Handle& connection, Dialect dialect, std::string_view text)
      : handle_(SQL_HANDLE_STMT, connection.get()), dialect_(dialect), text_(text) {}

  // After an error it must not run again.
  absl::StatusOr<Result> Run(const Parameters& parameters);

 private:
  absl::Status Prepare(size_t parameters);
  absl::Status Bind(SQLUSMALLINT number, const Parameter& parameter, SQLLEN& length);
  absl::Status Fetch(SQLSMALLINT columns, Rows& rows);
  absl::Status ReadCell(SQLUSMALLINT column, SQLSMALLINT c_type, Cell& cell);
  absl::Status Check(SQLRETURN result) const;

  const Handle handle_;
  const Dialect dialect_;
  const std::string text_;
  bool prepared_ = false;
};

}  // namespace waybill::sql
