#include "sql/diagnosis.h"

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

// By the start of the SQLSTATE. The first that fits counts.
constexpr std::pair<std::string_view, Code> kStates[] = {
    {"08", Code::kUnavailable},        {"57P", Code::kUnavailable},        {"25P03", Code::kUnavailable},
    {"25006", Code::kUnavailable},     {"HYT01", Code::kUnavailable},      {"40", Code::kAborted},
    {"55P03", Code::kAborted},         {"57014", Code::kDeadlineExceeded}, {"HYT00", Code::kDeadlineExceeded},
    {"23505", Code::kAlreadyExists},   {"22", Code::kInvalidArgument},     {"23", Code::kInvalidArgument},
    {"54", Code::kInvalidArgument},    {"53", Code::kResourceExhausted},   {"28", Code::kUnauthenticated},
    {"42", Code::kFailedPrecondition}, {"3D", Code::kFailedPrecondition},  {"3F", Code::kFailedPrecondition},
    {"07", Code::kFailedPrecondition}, {"58", Code::kUnavailable},         {"XX", Code::kInternal},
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
      return Code::kAborted;
    case 1969:  // MariaDB's statement timeout
    case 3024:  // MySQL's
      return Code::kDeadlineExceeded;
    case 1062:
      return Code::kAlreadyExists;
    case 1265:  // truncated
    case 1364:  // no default
    case 1366:  // wrong encoding
    case 3819:  // MySQL's check constraint
      return Code::kInvalidArgument;
    case 1021:  // disk full
    case 1114:  // table full
      return Code::kResourceExhausted;
    default:
      return std::nullopt;
  }
}

// SQLite's always is.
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
  if (dialect == Dialect::kSqlServer && (native == 2601 || native == 2627)) return Code::kAlreadyExists;
  return std::nullopt;
}

std::string AdviceOnDriver(const std::string& text) {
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

Diagnosis Diagnosis::Of(const Handle& handle) {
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

absl::Status Diagnosis::OfStatement(Dialect dialect) const {
  if (const std::optional<Code> code = NativeCode(dialect, native, message)) return {*code, message};
  for (const auto& [start, code] : kStates) {
    if (state.starts_with(start)) return {code, message};
  }
  return absl::UnknownError(absl::StrCat(message, " (SQLSTATE ", state, ")"));
}

absl::Status Diagnosis::OfConnecting(const std::string& odbc) const {
  const auto says = [this](const char* words) { return absl::StrContains(message, words); };
  if (says("Can't open lib")) return absl::FailedPreconditionError(AdviceOnDriver(message) + ": " + message);
  if (state.starts_with("IM")) return absl::FailedPreconditionError(AdviceOnDriver("") + ": " + message);
  if (absl::StrContains(absl::AsciiStrToLower(odbc), "driver={sqlite"))
    return absl::FailedPreconditionError("cannot open the file; its folder must exist and be writable");
  // PostgreSQL's driver has one SQLSTATE for every failure to connect.
  if (state.starts_with("28") || says("authentication failed") || says("no password supplied") ||
      says("no pg_hba.conf entry"))
    return absl::UnauthenticatedError(message);
  if (state.starts_with("42") || says("\" does not exist") || says("invalid connection option") ||
      says("in pqopt"))
    return absl::FailedPreconditionError(message);
  return absl::UnavailableError(message);
}

}  // namespace waybill::sql
