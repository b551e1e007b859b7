#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::sql {

enum class Dialect : uint8_t { kPostgres, kMySql, kSqlite, kSqlServer, kOther };

struct DatabaseOptions {
  // Used in place of any in the text.
  std::string password{};
  // A relative SQLite path starts from this folder.
  std::string folder{};
};

// Where a database is, and how to log in. A plain value.
class Database {
 public:
  // One of its hosts.
  struct Server {
    std::string name;
    // The ODBC connection string, which holds the password.
    std::string odbc;
  };

  // Reads one of these. An error never quotes the text, which may hold a password.
  //
  //   postgresql://USER[:PASSWORD]@HOST[:PORT][,HOST[:PORT]...]/DATABASE[?OPTION=VALUE&...]
  //   mysql://... or mariadb://..., and sqlserver://..., in the same form
  //   sqlite://PATH
  //   an ODBC connection string, such as DSN=orders;UID=shop
  static absl::StatusOr<Database> Parse(std::string_view text, const DatabaseOptions& options = {});

  // For logs and errors: it holds no password.
  const std::string& name() const { return name_; }
  // kOther for an ODBC string, whose dialect only a connection can tell.
  Dialect dialect() const { return dialect_; }
  const std::vector<Server>& servers() const { return servers_; }

  // The text with every password in it blanked out.
  std::string Redact(std::string_view text) const;

 private:
  Database() = default;

  absl::Status ReadUrl(std::string_view scheme, std::string_view rest, const DatabaseOptions& options);
  absl::Status ReadSqlitePath(std::string_view path, const DatabaseOptions& options);
  absl::Status ReadOdbcString(std::string_view text, const DatabaseOptions& options);

  std::string name_;
  Dialect dialect_ = Dialect::kOther;
  std::vector<Server> servers_;
  std::vector<std::string> secrets_;
};

}  // namespace waybill::sql
