#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sql/database.h"
#include "sql/values.h"

namespace waybill::sql {

struct ConnectionOptions {
  // For each server.
  absl::Duration connect_timeout = absl::Seconds(5);
  // The server ends a statement that takes longer, or waits longer for a lock.
  absl::Duration statement_timeout = absl::Seconds(30);
  // For PostgreSQL over TCP: the connection ends once a statement has had no answer for this long. No timeout
  // of the server's covers one that is frozen, or a commit that waits for a replica.
  absl::Duration answer_timeout = absl::InfiniteDuration();
};

// One session with a database, through unixODBC. For one thread at a time. It never reconnects.
//
// An error's code says what to do next, and its message holds no password:
//   UNAVAILABLE          The connection is lost, or the server takes no writes. Open another. Whether a
//                        commit that ends so took effect is unknown.
//   ABORTED              A deadlock, or a lock that was not given up. Try again.
//   DEADLINE_EXCEEDED    The statement took too long.
//   ALREADY_EXISTS       The row breaks a unique key.
//   INVALID_ARGUMENT     The row is too long, has a wrong type or encoding, or a constraint or trigger
//                        refuses it.
//   RESOURCE_EXHAUSTED   The server is out of disk, memory or ids.
//   UNAUTHENTICATED      The login is refused.
//   FAILED_PRECONDITION  A driver, database, table, column or right is missing, or the SQL is wrong.
//   DATA_LOSS            The server's files are damaged.
//   UNKNOWN, INTERNAL    Anything else.
class Connection {
 public:
  // Of several servers, it takes the first that answers and accepts writes. If several PostgreSQL servers do,
  // it takes the one that was promoted last, since a replaced primary may still be running.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const Database& database,
                                                          const ConnectionOptions& options = {});

  // Rolls back what is not committed.
  virtual ~Connection() = default;

  virtual Dialect dialect() const = 0;
  // The server's name, as in Database::Server.
  virtual const std::string& server_name() const = 0;

  // Each runs one statement, which commits by itself outside Transact(). One with parameters is prepared
  // at its first use, and kept. Execute() gives the number of rows that matched. Query() holds all its rows
  // in memory, so give it a limit.
  virtual absl::StatusOr<int64_t> Execute(std::string_view statement, const Parameters& parameters) = 0;
  virtual absl::StatusOr<Rows> Query(std::string_view statement, const Parameters& parameters) = 0;
  absl::Status Execute(std::string_view statement) { return Execute(statement, {}).status(); }
  absl::StatusOr<Rows> Query(std::string_view statement) { return Query(statement, {}); }

  // Runs `work` in a transaction, and commits if that returns OK. Otherwise, or if any statement in it
  // has failed, it rolls back and gives the error. Transactions do not nest.
  //
  // On PostgreSQL any warning at the commit is UNAVAILABLE, so run deferred triggers within `work`.
  virtual absl::Status Transact(absl::FunctionRef<absl::Status()> work) = 0;

  // The name of a table or column as SQL, with its letter case kept.
  std::string Quote(std::string_view identifier) const;
};

}  // namespace waybill::sql
