#include "sql/postgres_login.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace waybill::sql {
namespace {

using LibpqConnection = std::unique_ptr<PGconn, decltype(&PQfinish)>;

constexpr const char* kInvalidPassword = "28P01";
constexpr size_t kSqlStateLength = 5;

LibpqConnection StartLogin(const OdbcString& odbc) {
  // CA and D5 are the driver's abbreviations. libpq reads the first dbname as a list of options.
  const std::string ssl_mode = odbc.Get({"sslmode", "ca"});
  const std::pair<const char*, std::string> parameters[] = {
      {"sslmode", ssl_mode.empty() ? "disable" : ssl_mode},
      {"dbname", odbc.Get({"pqopt", "d5"})},
      {"host", odbc.Get({"server", "servername"})},
      {"port", odbc.Get({"port"})},
      {"dbname", odbc.Get({"database"})},
      {"user", odbc.Get({"uid", "username"})},
      {"password", odbc.Get({"pwd", "password"})}};
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : parameters) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  return {PQconnectStartParams(keys.data(), values.data(), /*expand_dbname=*/1), PQfinish};
}

void AwaitLogin(PGconn* connection, absl::Duration timeout) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + absl::ToChronoMilliseconds(timeout);
  PostgresPollingStatusType step = PGRES_POLLING_WRITING;
  while (PQstatus(connection) != CONNECTION_BAD && step != PGRES_POLLING_OK) {
    pollfd socket{.fd = PQsocket(connection), .events = POLLIN, .revents = 0};
    if (step == PGRES_POLLING_WRITING) socket.events = POLLOUT;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now()).count();
    if (left <= 0 || poll(&socket, 1, static_cast<int>(left)) <= 0) return;
    step = PQconnectPoll(connection);
  }
}

// libpq writes each error of the server on a line that ends in "SEVERITY:  CODE".
std::string FirstSqlState(const char* errors) {
  for (const absl::string_view line : absl::StrSplit(errors, '\n')) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(":  ", 1));
    if (parts.second.size() == kSqlStateLength && std::ranges::all_of(parts.second, absl::ascii_isalnum))
      return parts.second;
  }
  return "";
}

}  // namespace

std::string PostgresLoginSqlState(const OdbcString& odbc, absl::Duration timeout) {
  if (timeout <= absl::ZeroDuration()) return "";
  const LibpqConnection connection = StartLogin(odbc);
  PQsetErrorVerbosity(connection.get(), PQERRORS_SQLSTATE);
  AwaitLogin(connection.get(), timeout);
  if (PQstatus(connection.get()) != CONNECTION_BAD) return "";
  if (PQconnectionNeedsPassword(connection.get()) != 0) return kInvalidPassword;
  return FirstSqlState(PQerrorMessage(connection.get()));
}

}  // namespace waybill::sql
