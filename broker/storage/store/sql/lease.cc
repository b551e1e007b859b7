#include "broker/storage/store/sql/lease.h"

#include <sys/file.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "absl/strings/substitute.h"

namespace waybill::store {
namespace {

constexpr int kAttempts = 5;
constexpr std::chrono::milliseconds kPause{200};

struct LeaseSql {
  // Gives 1 if this session now has the lock.
  const char* try_lock;
  // Gives the holder's session and the milliseconds for which the server has been waiting for it, or NULL
  // for those if this user may not see them.
  const char* holder;
  // Ends the session whose id is $0.
  const char* end_session;
};

// The lock is named by a number of our own and the schema, so that each schema can hold a node.
constexpr LeaseSql kPostgres{
    "SELECT pg_try_advisory_lock(1466005858, oid::int)::int FROM pg_namespace WHERE nspname = "
    "current_schema()",
    "SELECT l.pid, (CASE WHEN a.wait_event_type = 'Client' THEN 1000 ELSE 0 END"
    "               * extract(epoch FROM clock_timestamp() - a.state_change))::bigint"
    " FROM pg_locks l JOIN pg_stat_activity a USING (pid)"
    " WHERE l.locktype = 'advisory' AND l.granted AND l.classid = 1466005858 AND l.objsubid = 2"
    " AND l.objid = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
    " AND a.datname = current_database()",
    "SELECT pg_terminate_backend($0)"};

// A lock's name counts for the whole server, and takes at most 64 characters.
constexpr LeaseSql kMySql{
    "SELECT GET_LOCK(CONCAT('waybill.', LEFT(SHA2(DATABASE(), 256), 32)), 0)",
    "SELECT l.id, (p.command = 'Sleep') * p.time * 1000"
    " FROM (SELECT IS_USED_LOCK(CONCAT('waybill.', LEFT(SHA2(DATABASE(), 256), 32))) AS id) l"
    " LEFT JOIN information_schema.processlist p ON p.id = l.id WHERE l.id IS NOT NULL",
    "KILL CONNECTION $0"};

// Ends the holder's session if it has been idle for `term`. Returns the error text for a lease that stays
// taken.
absl::StatusOr<std::string> EndIdleHolder(sql::Connection& session, const LeaseSql& sql,
                                          absl::Duration term) {
  std::string standing_by = "another broker is active on it, and this one stands by";
  const absl::StatusOr<sql::Rows> holders = session.Query(sql.holder);
  if (!holders.ok()) return holders.status();
  for (const sql::Row& holder : *holders) {
    const std::optional<int64_t> idle_ms = sql::IntegerOf(holder[1]);
    if (!idle_ms) {
      return standing_by +
             ", but cannot watch its session, and so would not take over if it froze; let both log in as one "
             "user, and keep track_activities on";
    }
    if (absl::Milliseconds(*idle_ms) < term) continue;
    // It may have ended by itself meanwhile.
    session.Execute(absl::Substitute(sql.end_session, sql::IntegerOf(holder[0]).value_or(0))).IgnoreError();
  }
  return standing_by;
}

}  // namespace

absl::Status TakeLease(sql::Connection& session, absl::Duration term) {
  const LeaseSql& sql = session.dialect() == sql::Dialect::kPostgres ? kPostgres : kMySql;
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<sql::Rows> locked = session.Query(sql.try_lock);
    if (!locked.ok() || *locked == sql::Rows{{"1"}}) return locked.status();
    if (locked->empty() || !locked->front()[0])
      return absl::FailedPreconditionError("the session has no database or schema to keep tables in");
    const absl::StatusOr<std::string> refusal = EndIdleHolder(session, sql, term);
    if (!refusal.ok()) return refusal.status();
    if (attempt == kAttempts) return absl::UnavailableError(*refusal);
    std::this_thread::sleep_for(kPause);
  }
}

absl::StatusOr<SqliteLock> SqliteLock::Take(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> files =
      session.Query("SELECT file FROM pragma_database_list WHERE name = 'main'");
  if (!files.ok()) return files.status();
  const std::string path = files->empty() ? "" : files->front()[0].value_or("");
  if (path.empty()) return absl::FailedPreconditionError("it is not a file, and would keep nothing");
  // Closing a descriptor of the database itself would drop SQLite's own locks.
  Descriptor file(path + "-lock", O_RDONLY | O_CREAT);
  if (file && ::flock(file.fd(), LOCK_EX | LOCK_NB) == 0) return SqliteLock(std::move(file));
  if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + path + "-lock");
  return absl::FailedPreconditionError("it is in use by another broker; a standby needs PostgreSQL or MySQL");
}

uint64_t SqliteLock::FreeBytes() const {
  struct statvfs stats{};
  return ::fstatvfs(file_.fd(), &stats) == 0 ? stats.f_bavail * stats.f_frsize : 0;
}

}  // namespace waybill::store
