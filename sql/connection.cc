#include "sql/connection.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sql/diagnostic.h"
#include "sql/odbc_string.h"
#include "sql/postgres_login.h"
#include "sql/socket_watchdog.h"
#include "sql/statement.h"
#include "sql/tls_options.h"

namespace waybill::sql {
namespace {

// A server holds each prepared statement for the session.
constexpr size_t kMaxPrepared = 128;
constexpr int kPostgresPort = 5432;

int64_t WholeSeconds(absl::Duration span) {
  return std::max<int64_t>(1, absl::ToInt64Seconds(absl::Ceil(span, absl::Seconds(1))));
}

Dialect DialectOf(const std::string& product) {
  if (product == "PostgreSQL") return Dialect::kPostgres;
  if (product == "MariaDB" || product == "MySQL") return Dialect::kMySql;
  if (product == "SQLite") return Dialect::kSqlite;
  return absl::StrContains(product, "SQL Server") ? Dialect::kSqlServer : Dialect::kOther;
}

std::vector<std::string> SessionSettings(Dialect dialect, absl::Duration timeout) {
  const int64_t millis = absl::ToInt64Milliseconds(timeout);
  const int64_t seconds = WholeSeconds(timeout);
  switch (dialect) {
    case Dialect::kPostgres:
      // Commit() must hear warnings, and nothing less severe.
      return {"SET client_encoding = 'UTF8'", "SET client_min_messages = warning",
              absl::StrCat("SET statement_timeout = ", millis)};
    case Dialect::kMySql:
      // Only MariaDB reads what is in the comment.
      return {absl::StrCat("SET SESSION innodb_lock_wait_timeout = ", seconds, ", lock_wait_timeout = ",
                           seconds, " /*M! , max_statement_time = ", absl::ToDoubleSeconds(timeout), " */")};
    case Dialect::kSqlServer:
      return {absl::StrCat("SET LOCK_TIMEOUT ", millis)};
    case Dialect::kSqlite:
    case Dialect::kOther:
      break;
  }
  return {};
}

// The timeouts that a driver takes only from the connection string.
std::string DriverTimeouts(Dialect dialect, const ConnectionOptions& options) {
  if (dialect == Dialect::kSqlite)
    return absl::StrCat("Timeout=", absl::ToInt64Milliseconds(options.statement_timeout), ";");
  if (dialect != Dialect::kMySql) return "";
  // MariaDB's driver has no keepalive to set, and would wait for hours on a machine that has vanished.
  const int64_t silence = WholeSeconds(options.statement_timeout) + 2;
  return absl::StrCat("CONN_TIMEOUT=", WholeSeconds(options.connect_timeout), ";READ_TIMEOUT=", silence,
                      ";WRITE_TIMEOUT=", silence, ";");
}

const char* BeginStatement(Dialect dialect) {
  // A SQLite transaction that starts by reading would later fail at once, and not wait its turn to write.
  if (dialect == Dialect::kSqlite) return "BEGIN IMMEDIATE";
  return dialect == Dialect::kSqlServer ? "BEGIN TRANSACTION" : "START TRANSACTION";
}

class OdbcConnection final : public Connection {
 public:
  explicit OdbcConnection(Database database) : database_(std::move(database)) {}

  ~OdbcConnection() override {
    // The driver asks the server to free each prepared statement.
    if (watchdog_) watchdog_->Arm();
    prepared_.clear();
    SQLDisconnect(handle_.get());
  }

  absl::Status Connect(const Database::Server& server, const ConnectionOptions& options) {
    const absl::StatusOr<OdbcString> odbc = OdbcString::Parse(server.odbc);
    if (!odbc.ok()) return odbc.status();
    server_name_ = server.name;
    if (absl::Status logged_in = LogInAndWatch(server, *odbc, options); !logged_in.ok())
      return Redacted(logged_in);
    std::array<char, 64> product{};
    SQLGetInfo(handle_.get(), SQL_DBMS_NAME, product.data(), product.size() - 1, nullptr);
    dialect_ = DialectOf(product.data());
    for (const std::string& setting : SessionSettings(dialect_, options.statement_timeout)) {
      if (absl::Status set = Run(setting, {}).status(); !set.ok()) return set;
    }
    if (dialect_ == Dialect::kMySql && AsksForMySqlTls(*odbc)) {
      if (absl::Status encrypted = CheckMySqlEncrypted(); !encrypted.ok()) return encrypted;
    }
    return CheckWritable();
  }

  Dialect dialect() const override { return dialect_; }
  const std::string& server_name() const override { return server_name_; }

  // Each promotion starts a higher one. It is 8 hexadecimal digits, so it compares as text.
  absl::StatusOr<std::string> PostgresTimeline() {
    const absl::StatusOr<Rows> rows = Query("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)", {});
    if (absl::IsUnavailable(rows.status())) return rows.status();
    // A server that hides its log counts as the oldest.
    return rows.ok() ? rows->at(0)[0].value_or("") : "";
  }

  absl::StatusOr<int64_t> Execute(std::string_view statement, const Parameters& parameters) override {
    const absl::StatusOr<Statement::Result> result = Run(statement, parameters);
    if (!result.ok()) return result.status();
    return result->count;
  }

  absl::StatusOr<Rows> Query(std::string_view statement, const Parameters& parameters) override {
    absl::StatusOr<Statement::Result> result = Run(statement, parameters);
    if (!result.ok()) return result.status();
    return std::move(result->rows);
  }

  absl::Status Transact(absl::FunctionRef<absl::Status()> work) override {
    first_failure_ = Run(BeginStatement(dialect_), {}).status();
    if (!first_failure_.ok()) return first_failure_;
    absl::Status status = work();
    status.Update(first_failure_);
    if (status.ok()) status = Commit();
    if (!status.ok()) Run("ROLLBACK", {}).IgnoreError();
    return status;
  }

 private:
  static SQLHANDLE WithOdbc3(const Handle& environment) {
    SQLSetEnvAttr(environment.get(), SQL_ATTR_ODBC_VERSION, OdbcNumber(SQL_OV_ODBC3), 0);
    return environment.get();
  }

  absl::Status LogInAndWatch(const Database::Server& server, const OdbcString& odbc,
                             const ConnectionOptions& options) {
    if (options.answer_timeout == absl::InfiniteDuration() || !odbc.UsesPostgresDriver())
      return LogIn(server, odbc, options);
    const int port = static_cast<int>(IntegerOf(odbc.Get({"port"})).value_or(kPostgresPort));
    absl::StatusOr<std::unique_ptr<SocketWatchdog>> watchdog = SocketWatchdog::ForSocketOpenedBy(
        [&] { return LogIn(server, odbc, options); }, port, options.answer_timeout);
    if (watchdog.ok()) watchdog_ = std::move(*watchdog);
    return watchdog.status();
  }

  absl::Status LogIn(const Database::Server& server, const OdbcString& odbc,
                     const ConnectionOptions& options) {
    SQLSetConnectAttr(handle_.get(), SQL_ATTR_LOGIN_TIMEOUT,
                      OdbcNumber(WholeSeconds(options.connect_timeout)), 0);
    const std::string text = DriverTimeouts(database_.dialect(), options) + server.odbc;
    const auto start = std::chrono::steady_clock::now();
    if (SQL_SUCCEEDED(SQLDriverConnect(handle_.get(), nullptr, OdbcText(text.c_str()), SQL_NTS, nullptr, 0,
                                       nullptr, SQL_DRIVER_NOPROMPT))) {
      return absl::OkStatus();
    }
    Diagnostic failure = Diagnostic::Of(handle_);
    if (odbc.UsesPostgresDriver() && failure.state.starts_with("08")) {
      const absl::Duration spent = absl::FromChrono(std::chrono::steady_clock::now() - start);
      failure.state = PostgresLoginSqlState(odbc, options.connect_timeout - spent);
    }
    return failure.ToConnectStatus(odbc);
  }

  // Unless it verifies the certificate, MariaDB's driver falls back to plain text if the server has no TLS.
  absl::Status CheckMySqlEncrypted() {
    const absl::StatusOr<Rows> rows = Query("SHOW SESSION STATUS LIKE 'Ssl_cipher'", {});
    if (!rows.ok() || (!rows->empty() && !rows->front()[1].value_or("").empty())) return rows.status();
    return absl::FailedPreconditionError("an SSL option is set, but the connection is not encrypted");
  }

  absl::Status CheckWritable() {
    if (dialect_ != Dialect::kPostgres && dialect_ != Dialect::kMySql) return absl::OkStatus();
    // SHOW gives OFF on every version, whether the variable is a flag or, as in MariaDB 12, an enumeration.
    const absl::StatusOr<Rows> rows =
        Query(dialect_ == Dialect::kPostgres
                  ? "SELECT current_setting('transaction_read_only')"
                  : "SHOW GLOBAL VARIABLES WHERE variable_name IN ('read_only', 'innodb_read_only')",
              {});
    const auto is_off = [](const Row& row) { return absl::EqualsIgnoreCase(row.back().value_or(""), "off"); };
    if (!rows.ok() || std::ranges::all_of(*rows, is_off)) return rows.status();
    return absl::UnavailableError("it is a replica, or otherwise read-only");
  }

  absl::Status Commit() {
    const absl::StatusOr<Statement::Result> result = Run("COMMIT", {});
    if (!result.ok() || dialect_ != Dialect::kPostgres || !result->warning) return result.status();
    // When its wait for a synchronous replica is cancelled, PostgreSQL only warns, with no SQLSTATE of its
    // own.
    return lost_ = Redacted(absl::UnavailableError("the commit may not be replicated: " + *result->warning));
  }

  absl::StatusOr<Statement::Result> Run(std::string_view text, const Parameters& parameters) {
    absl::StatusOr<Statement::Result> result = lost_.ok() ? RunWatched(text, parameters) : lost_;
    if (result.ok()) return result;
    absl::Status failure = Redacted(result.status());
    if (absl::IsUnavailable(failure) || (absl::IsUnknown(failure) && IsDead()))
      failure = lost_ = absl::UnavailableError(failure.message());
    first_failure_.Update(failure);
    return failure;
  }

  absl::StatusOr<Statement::Result> RunWatched(std::string_view text, const Parameters& parameters) {
    if (!watchdog_) return RunPrepared(text, parameters);
    watchdog_->Arm();
    absl::StatusOr<Statement::Result> result = RunPrepared(text, parameters);
    if (absl::Status in_time = watchdog_->Disarm(); !in_time.ok()) return in_time;
    return result;
  }

  absl::StatusOr<Statement::Result> RunPrepared(std::string_view text, const Parameters& parameters) {
    if (parameters.empty()) return Statement(handle_, dialect_, text).Run({});
    auto kept = prepared_.find(text);
    if (kept == prepared_.end()) {
      if (prepared_.size() == kMaxPrepared) prepared_.clear();
      kept = prepared_.try_emplace(std::string(text), handle_, dialect_, text).first;
    }
    absl::StatusOr<Statement::Result> result = kept->second.Run(parameters);
    if (!result.ok()) prepared_.erase(kept);
    return result;
  }

  bool IsDead() const {
    SQLULEN dead = SQL_CD_FALSE;
    SQLGetConnectAttr(handle_.get(), SQL_ATTR_CONNECTION_DEAD, &dead, 0, nullptr);
    return dead == SQL_CD_TRUE;
  }

  absl::Status Redacted(const absl::Status& status) const {
    return {status.code(), database_.Redact(std::string(status.message()))};
  }

  const Database database_;
  std::string server_name_;
  std::unique_ptr<SocketWatchdog> watchdog_;
  const Handle environment_{SQL_HANDLE_ENV, SQL_NULL_HANDLE};
  const Handle handle_{SQL_HANDLE_DBC, WithOdbc3(environment_)};
  Dialect dialect_ = Dialect::kOther;
  std::map<std::string, Statement, std::less<>> prepared_;
  // Once set, nothing more is sent: a driver that reconnected would go on outside the transaction.
  absl::Status lost_;
  // The first error since the last transaction began.
  absl::Status first_failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const Database& database,
                                                             const ConnectionOptions& options) {
  std::string reasons;
  bool any_unavailable = false;
  absl::Status status;
  const bool compares_timelines = database.dialect() == Dialect::kPostgres && database.servers().size() > 1;
  std::map<std::string, std::unique_ptr<Connection>> by_timeline;
  for (const Database::Server& server : database.servers()) {
    auto connection = std::make_unique<OdbcConnection>(database);
    status = connection->Connect(server, options);
    if (status.ok() && !compares_timelines) return connection;
    const absl::StatusOr<std::string> timeline = status.ok() ? connection->PostgresTimeline() : status;
    if (timeline.ok()) {
      by_timeline.try_emplace(*timeline, std::move(connection));
      continue;
    }
    status = timeline.status();
    any_unavailable |= absl::IsUnavailable(status);
    absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", "cannot use ", server.name, ": ",
                    status.message());
  }
  if (!by_timeline.empty()) return std::move(by_timeline.rbegin()->second);
  return absl::Status(any_unavailable ? absl::StatusCode::kUnavailable : status.code(), reasons);
}

std::string Connection::Quote(std::string_view identifier) const {
  const std::string mark = dialect() == Dialect::kMySql ? "`" : "\"";
  return absl::StrCat(mark, absl::StrReplaceAll(std::string(identifier), {{mark, mark + mark}}), mark);
}

}  // namespace waybill::sql
