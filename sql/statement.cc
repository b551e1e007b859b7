#include "sql/statement.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "sql/diagnostic.h"

namespace waybill::sql {
namespace {

constexpr size_t kFirstReadBytes = 256;
// SQL Server's longest NVARCHAR and VARBINARY short of MAX.
constexpr size_t kMaxShortBytes = 4000;

SQLSMALLINT SqlTypeOf(Dialect dialect, bool binary, size_t size) {
  const bool is_long = size > kMaxShortBytes && dialect != Dialect::kPostgres;
  if (binary) return is_long ? SQL_LONGVARBINARY : SQL_VARBINARY;
  if (dialect == Dialect::kSqlServer) return is_long ? SQL_WLONGVARCHAR : SQL_WVARCHAR;
  return is_long ? SQL_LONGVARCHAR : SQL_VARCHAR;
}

}  // namespace

std::optional<int64_t> IntegerOf(const Cell& cell) {
  int64_t number = 0;
  if (!cell || !absl::SimpleAtoi(*cell, &number)) return std::nullopt;
  return number;
}

absl::StatusOr<Statement::Result> Statement::Run(const Parameters& parameters) {
  // The driver keeps pointers into these until the statement has run.
  std::vector<SQLLEN> lengths(parameters.size());
  absl::Status status = Prepare(parameters.size());
  for (size_t i = 0; i < parameters.size() && status.ok(); ++i)
    status = Bind(static_cast<SQLUSMALLINT>(i + 1), parameters[i], lengths[i]);
  if (!status.ok()) return status;

  const SQLRETURN ran =
      prepared_ ? SQLExecute(handle_.get()) : SQLExecDirect(handle_.get(), OdbcText(text_.c_str()), SQL_NTS);
  Result result;
  if (ran == SQL_SUCCESS_WITH_INFO) result.warning = Diagnostic::Of(handle_).message;
  if (ran != SQL_NO_DATA) {
    SQLSMALLINT columns = 0;
    SQLLEN count = 0;
    status = Check(ran);
    if (status.ok()) status = Check(SQLNumResultCols(handle_.get(), &columns));
    if (status.ok())
      status = columns > 0 ? Fetch(columns, result.rows) : Check(SQLRowCount(handle_.get(), &count));
    if (!status.ok()) return status;
    result.count = std::max(count, std::ssize(result.rows));
  }
  SQLFreeStmt(handle_.get(), SQL_CLOSE);
  return result;
}

absl::Status Statement::Prepare(size_t parameters) {
  if (prepared_ || parameters == 0) return absl::OkStatus();
  prepared_ = true;
  return Check(SQLPrepare(handle_.get(), OdbcText(text_.c_str()), SQL_NTS));
}

absl::Status Statement::Bind(SQLUSMALLINT number, const Parameter& parameter, SQLLEN& length) {
  const auto bind = [&](SQLSMALLINT c_type, SQLSMALLINT sql_type, const void* data, size_t size) {
    return Check(SQLBindParameter(handle_.get(), number, SQL_PARAM_INPUT, c_type, sql_type,
                                  std::max<size_t>(size, 1), 0, const_cast<void*>(data),
                                  static_cast<SQLLEN>(size), &length));
  };
  if (const int64_t* integer = std::get_if<int64_t>(&parameter))
    return bind(SQL_C_SBIGINT, SQL_BIGINT, integer, sizeof *integer);
  if (std::holds_alternative<Null>(parameter)) {
    length = SQL_NULL_DATA;
    return bind(SQL_C_CHAR, SQL_VARCHAR, "", 0);
  }
  const bool binary = std::holds_alternative<Bytes>(parameter);
  const std::string_view data =
      binary ? std::get<Bytes>(parameter).data : std::get<std::string_view>(parameter);
  // Drivers would silently truncate the text at the NUL.
  if (!binary && data.find('\0') != std::string_view::npos)
    return absl::InvalidArgumentError("text for a database cannot hold a NUL character");
  length = std::ssize(data);
  return bind(binary ? SQL_C_BINARY : SQL_C_CHAR, SqlTypeOf(dialect_, binary, data.size()),
              data.empty() ? "" : data.data(), data.size());
}

absl::Status Statement::Fetch(SQLSMALLINT columns, Rows& rows) {
  std::vector<SQLSMALLINT> c_types(columns);
  for (SQLUSMALLINT i = 0; i < columns; ++i) {
    SQLSMALLINT sql_type = 0;
    const SQLRETURN described =
        SQLDescribeCol(handle_.get(), i + 1, nullptr, 0, nullptr, &sql_type, nullptr, nullptr, nullptr);
    if (absl::Status status = Check(described); !status.ok()) return status;
    const bool binary = sql_type == SQL_BINARY || sql_type == SQL_VARBINARY || sql_type == SQL_LONGVARBINARY;
    c_types[i] = binary ? SQL_C_BINARY : SQL_C_CHAR;
  }
  for (SQLRETURN fetched = 0; (fetched = SQLFetch(handle_.get())) != SQL_NO_DATA;) {
    absl::Status status = Check(fetched);
    Row& row = rows.emplace_back(columns);
    for (SQLUSMALLINT i = 0; i < columns && status.ok(); ++i) status = ReadCell(i + 1, c_types[i], row[i]);
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Statement::ReadCell(SQLUSMALLINT column, SQLSMALLINT c_type, Cell& cell) {
  const size_t terminator = c_type == SQL_C_CHAR ? 1 : 0;
  std::string value;
  for (size_t room = kFirstReadBytes;;) {
    const size_t have = value.size();
    value.resize(have + room + terminator);
    SQLLEN left = 0;
    const SQLRETURN got = SQLGetData(handle_.get(), column, c_type, &value[have],
                                     static_cast<SQLLEN>(room + terminator), &left);
    if (got == SQL_NO_DATA) left = 0;
    if (got != SQL_NO_DATA && !SQL_SUCCEEDED(got)) return Check(got);
    if (left == SQL_NULL_DATA) return absl::OkStatus();
    const bool is_all = left != SQL_NO_TOTAL && static_cast<size_t>(left) <= room;
    value.resize(have + (is_all ? left : room));
    if (is_all) break;
    room = left == SQL_NO_TOTAL ? value.size() : left - room;
  }
  cell = std::move(value);
  return absl::OkStatus();
}

absl::Status Statement::Check(SQLRETURN result) const {
  return SQL_SUCCEEDED(result) ? absl::OkStatus() : Diagnostic::Of(handle_).ToStatementStatus(dialect_);
}

}  // namespace waybill::sql
