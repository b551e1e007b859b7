#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "connector/message.h"
#include "sql/connection.h"

namespace waybill::connector {

// A connection that takes the same SQL for every database, with these placeholders for what differs:
//
//   types      {serial} {text} {short_text} {flag} {time}
//   values     {yes} {no} {now} {random}
//   clauses    {table_options}, and {limit_batch} after an ORDER BY
//
// Names are not quoted, so that they mean what they do in the user's own SQL.
class Session {
 public:
  static absl::StatusOr<Session> Open(const sql::Database& database);

  sql::Dialect dialect() const { return connection_->dialect(); }

  absl::Status Execute(const std::string& statement, const sql::Parameters& parameters = {});
  absl::StatusOr<sql::Rows> Query(const std::string& statement, const sql::Parameters& parameters = {});
  absl::Status Transact(absl::FunctionRef<absl::Status()> work);
  // For a sink: it also waits until the commit is on the server's disk.
  absl::Status TransactDurably(absl::FunctionRef<absl::Status()> work);

  // Logs each setting of the server or the table that could lose committed rows.
  absl::Status WarnOfDurability(const std::string& table, const FlowContext& context);

  // Adds many rows with few statements. `into` is "table (columns)", and `row` is as "(?, ?, {now})".
  absl::Status Insert(const std::string& into, const std::string& row, std::span<const sql::Parameters> rows);

  // Fails, with advice, unless the table can be read and has these columns.
  absl::Status Require(const std::string& table, const std::string& columns);
  // Fails if the table has a further column that may not be NULL, and that nothing fills.
  absl::Status RequireNoOtherMandatoryColumn(const std::string& table, const std::string& columns);

  struct Table {
    std::string name;
    std::string columns;
    // Optional: the columns of an index, and a column that is NULL in all the rows that are looked up by it.
    std::string index{};
    std::string unless_set{};
  };
  // Leaves those that exist as they are, and gives the names of the others.
  absl::StatusOr<std::vector<std::string>> Create(const std::vector<Table>& tables);

 private:
  explicit Session(std::unique_ptr<sql::Connection> connection) : connection_(std::move(connection)) {}

  absl::Status ConfigureMySql();
  absl::Status Create(const Table& table);

  std::unique_ptr<sql::Connection> connection_;
  std::vector<std::string> durability_warnings_;
  // The most that the server takes in one statement's parameters.
  size_t max_parameter_bytes_ = SIZE_MAX;
};

// "?, ?, ?" from "?" and 3.
std::string Repeated(const std::string& item, size_t count);

// How many of the rows that are left go into the next statement. Few sizes make few prepared statements.
size_t ChunkSize(size_t rows_left);

}  // namespace waybill::connector
