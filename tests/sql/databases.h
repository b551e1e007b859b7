// Empty databases of each kind, on servers that a program's tests share.
#pragma once

#include <memory>
#include <string>

#include "sql/connection.h"
#include "tests/servers/database_server.h"

namespace waybill::sql_test {

inline constexpr const char* kPostgres = "Postgres";
inline constexpr const char* kMySql = "MySql";
inline constexpr const char* kSqlite = "Sqlite";

inline test_support::DatabaseServer& ServerOf(const std::string& kind) {
  if (kind == kPostgres) {
    static test_support::PostgresServer postgres;
    return postgres;
  }
  static test_support::MySqlServer mysql;
  return mysql;
}

// Gives its URL. Only SQLite uses the folder. The one made before may be dropped.
inline std::string NewDatabase(const std::string& kind, const std::string& folder) {
  if (kind == kSqlite) return "sqlite://" + folder + "/waybill.db";
  // After a kill, PostgreSQL syncs each file of each database.
  if (kind == kPostgres) {
    ServerOf(kind).Run(
        "SELECT format('DROP DATABASE %I (FORCE)', datname) FROM pg_database WHERE datname LIKE 'db%' "
        "\\gexec");
  }
  return ServerOf(kind).Url(ServerOf(kind).NewDatabase());
}

inline std::unique_ptr<sql::Connection> Connect(const std::string& url,
                                                const sql::ConnectionOptions& options = {}) {
  return sql::Connection::Open(sql::Database::Parse(url).value(), options).value();
}

inline constexpr auto kNamedByKind = [](const auto& test) { return test.param; };

}  // namespace waybill::sql_test
