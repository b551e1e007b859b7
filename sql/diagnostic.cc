#include "sql/diagnostic.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace waybill::sql {
namespace {

using Code = absl::StatusCode;

constexpr size_t kMaxMessageBytes = 1024;

// What PostgreSQL's driver reports as the native error when it cannot use the connection string.
constexpr int kPostgresBadOptions = 202;
// SQL Server's numbers from here on are those of a user's RAISERROR or THROW.
constexpr int kSqlServerFirstUserError = 50'000;

// By the start of the SQLSTATE. The first match counts.
constexpr std::pair<std::string_view, Code> kStates[] = {
    {"07", Code::kFailedPrecondition},   {"08", Code::kUnavailable},
    {"2200H", Code::kResourceExhausted},  // a sequence has run out
    {"22", Code::kInvalidArgument},      {"23505", Code::kAlreadyExists},
    {"23", Code::kInvalidArgument},      {"25006", Code::kUnavailable},  // read-only
    {"25P03", Code::kUnavailable},                                       // ended for being idle
    {"28", Code::kUnauthenticated},      {"3D", Code::kFailedPrecondition},
    {"3F", Code::kFailedPrecondition},   {"40", Code::kAborted},
    {"42", Code::kFailedPrecondition},   {"44", Code::kInvalidArgument},  // a view's check option
    {"45", Code::kInvalidArgument},                                       // raised by a trigger
    {"53", Code::kResourceExhausted},    {"54", Code::kInvalidArgument},
    {"55P03", Code::kAborted},           {"57014", Code::kDeadlineExceeded},
    {"57P", Code::kUnavailable},         {"58", Code::kUnavailable},
    {"HYT00", Code::kDeadlineExceeded},  {"HYT01", Code::kUnavailable},
    {"P0", Code::kInvalidArgument},  // raised by a trigger
    {"XX001", Code::kDataLoss},          {"XX", Code::kInternal},
};

// MariaDB's SQLSTATE is often the general HY000.
std::optional<Code> MySqlCode(int native) {
  switch (native) {
    case 1030:  // the storage engine has failed
    case 1053:  // shutting down
    case 1290:  // read-only
    case 1317:  // killed
    case 1836:  // read-only
    case 1927:  // killed
    case 2006:  // gone
    case 2013:  // lost
    case 4031:  // ended for being idle
      return Code::kUnavailable;
    case 1205:  // waited too long for a lock
    case 3572:  // MySQL's lock was taken, with NOWAIT
      return Code::kAborted;
    case 1969:  // MariaDB's statement timeout
    case 3024:  // MySQL's
      return Code::kDeadlineExceeded;
    case 1062:
      return Code::kAlreadyExists;
    case 1265:  // truncated
    case 1644:  // raised by a trigger
    case 1366:  // wrong encoding
    case 3819:  // MySQL's check constraint
      return Code::kInvalidArgument;
    case 1364:  // a column that the statement leaves out has no default
    case 1665:  // binlog_format does not allow the statement
      return Code::kFailedPrecondition;
    case 167:   // MariaDB's auto-increment column has run out
    case 1467:  // MySQL's
    case 1021:  // disk full
    case 1114:  // table full
      return Code::kResourceExhausted;
    default:
      return std::nullopt;
  }
}

// SQLite's SQLSTATE is always HY000. Its driver hides the extended error code, but its texts are never
// translated.
std::optional<Code> SqliteCode(int native, const std::string& message) {
  switch (native) {
    case 1:   // wrong SQL, or a missing table
    case 8:   // read-only
    case 14:  // cannot open
    case 26:  // not a database
      return Code::kFailedPrecondition;
    case 5:  // busy
    case 6:  // locked
      return Code::kAborted;
    case 10:
      return Code::kUnavailable;
    case 11:
      return Code::kDataLoss;
    case 13:
      return Code::kResourceExhausted;
    case 18:  // too big
    case 19:  // constraint
    case 20:  // wrong type
      return absl::StrContains(message, "UNIQUE constraint") ? Code::kAlreadyExists : Code::kInvalidArgument;
    default:
      return std::nullopt;
  }
}

std::optional<Code> NativeCode(Dialect dialect, int native, const std::string& message) {
  if (dialect == Dialect::kMySql) return MySqlCode(native);
  if (dialect == Dialect::kSqlite) return SqliteCode(native, message);
  if (dialect != Dialect::kSqlServer) return std::nullopt;
  if (native == 2601 || native == 2627) return Code::kAlreadyExists;
  if (native >= kSqlServerFirstUserError) return Code::kInvalidArgument;
  return std::nullopt;
}

// For MySQL's refusals of a login whose SQLSTATE is general or misleading.
std::optional<Code> MySqlLoginCode(int native) {
  switch (native) {
    case 1203:  // the user has too many connections
    case 1226:  // the user has reached another limit
      return Code::kUnavailable;
    case 1130:  // the host may not connect
    case 1862:  // the password has expired
    case 3118:  // MySQL's account is locked
    case 4151:  // MariaDB's
      return Code::kUnauthenticated;
    default:
      return std::nullopt;
  }
}

std::string MissingDriverAdvice(const std::string& text) {
  constexpr std::pair<const char*, const char*> kPackages[] = {
      {"postgres", "odbc-postgresql"}, {"psql", "odbc-postgresql"}, {"mariadb", "odbc-mariadb"},
      {"maodbc", "odbc-mariadb"},      {"sqlite", "libsqliteodbc"}, {"tds", "tdsodbc"}};
  for (const auto& [word, package] : kPackages) {
    if (absl::StrContains(absl::AsciiStrToLower(text), word))
      return absl::StrCat("its ODBC driver is missing; install the package ", package);
  }
  return "its ODBC driver or data source is missing; see odbcinst.ini and odbc.ini";
}

}  // namespace

Diagnostic Diagnostic::Of(const Handle& handle) {
  std::array<char, SQL_SQLSTATE_SIZE + 1> state{};
  std::array<char, kMaxMessageBytes> text{};
  SQLINTEGER native = 0;
  SQLSMALLINT length = 0;
  if (!SQL_SUCCEEDED(SQLGetDiagRec(handle.type(), handle.get(), 1, OdbcText(state.data()), &native,
                                   OdbcText(text.data()), text.size() - 1, &length))) {
    return {.state = "08S01", .native = 0, .message = "the driver failed without saying why"};
  }
  std::string message = text.data();
  // Each layer puts its name in front.
  while (message.starts_with('[') && absl::StrContains(message, ']')) message.erase(0, message.find(']') + 1);
  absl::StrReplaceAll({{";\nError while executing the query", ""}}, &message);
  std::ranges::replace_if(message, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&message);
  return {.state = state.data(), .native = native, .message = message};
}

absl::Status Diagnostic::ToStatementStatus(Dialect dialect) const {
  if (const std::optional<Code> code = NativeCode(dialect, native, message)) return {*code, message};
  for (const auto& [start, code] : kStates) {
    if (state.starts_with(start)) return {code, message};
  }
  return absl::UnknownError(absl::StrCat(message, " (SQLSTATE ", state, ")"));
}

absl::Status Diagnostic::ToConnectStatus(const OdbcString& odbc) const {
  const std::string driver = odbc.Get({"driver"});
  // The driver manager reports a library that it cannot load as a general warning.
  if (state == "01000" || state.starts_with("IM"))
    return absl::FailedPreconditionError(MissingDriverAdvice(driver) + ": " + message);
  if (absl::StartsWithIgnoreCase(driver, "sqlite"))
    return absl::FailedPreconditionError("cannot open the file; its folder must exist and be writable");
  if (const std::optional<Code> code = MySqlLoginCode(native)) return {*code, message};
  if (state.starts_with("28")) return absl::UnauthenticatedError(message);
  const bool has_bad_options = odbc.UsesPostgresDriver() && native == kPostgresBadOptions;
  if (has_bad_options || state.starts_with("42") || state.starts_with("3D"))
    return absl::FailedPreconditionError(message);
  return absl::UnavailableError(message);
}

}  // namespace waybill::sql
