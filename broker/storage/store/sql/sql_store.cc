#include "broker/storage/store/sql/sql_store.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/sql/epoch.h"
#include "broker/storage/store/sql/lease.h"
#include "broker/storage/store/sql/records_table.h"
#include "broker/storage/store/sql/replication.h"
#include "broker/storage/store/sql/schema.h"
#include "sql/durability.h"

namespace waybill::store {
namespace {

using sql::Dialect;

bool MayFailOver(const sql::Database& database) { return database.servers().size() > 1; }

// Short, because a server that does not answer delays the move to the next.
sql::ConnectionOptions Timeouts(const sql::Database& database, const SqlOptions& options) {
  return {.connect_timeout = absl::Seconds(2),
          .statement_timeout = absl::Seconds(10),
          .answer_timeout = MayFailOver(database) ? options.answer_timeout : absl::InfiniteDuration()};
}

absl::Status RunAll(sql::Connection& session, const std::vector<std::string>& statements) {
  for (const std::string& statement : statements) {
    if (absl::Status ran = session.Execute(statement); !ran.ok()) return ran;
  }
  return absl::OkStatus();
}

absl::Status CheckPacketSize(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> size = session.Query("SELECT @@max_allowed_packet");
  if (!size.ok() || sql::IntegerOf(size->at(0)[0]) >= RecordsTable::kPacketBytes) return size.status();
  return absl::FailedPreconditionError("the server's max_allowed_packet must be at least 1 MiB");
}

absl::Status ConfigureSession(sql::Connection& session) {
  switch (session.dialect()) {
    case Dialect::kPostgres:
      // A queue's size swings faster than statistics follow, and a plan for an empty table reads all of it.
      return RunAll(session, {"SET enable_seqscan = off", "SET enable_bitmapscan = off", "SET jit = off",
                              "SET statement_timeout = 0", "SET lock_timeout = '10s'"});
    case Dialect::kMySql:
      // Without this, the session of a broker that freezes while the server sends to it would never time out.
      if (absl::Status set = session.Execute("SET SESSION net_write_timeout = 4"); !set.ok()) return set;
      return CheckPacketSize(session);
    default:
      // WAL mode lets a snapshot be read beside commits. The other two give erased space back.
      return RunAll(session, {"PRAGMA auto_vacuum = FULL", "PRAGMA journal_mode = WAL",
                              "PRAGMA journal_size_limit = 8388608"});
  }
}

std::vector<std::string> SnapshotStatements(Dialect dialect) {
  if (dialect == Dialect::kSqlite) return {"BEGIN"};
  if (dialect == Dialect::kMySql)
    return {"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"};
  return {"SET enable_seqscan = off", "SET idle_in_transaction_session_timeout = 0",
          "START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"};
}

absl::Status CreateTables(sql::Connection& session) {
  const absl::StatusOr<bool> done = Epoch::HasTable(session);
  if (!done.ok() || *done) return done.status();
  const absl::Status created = RecordsTable::Create(session);
  return created.ok() ? Epoch::CreateTable(session) : created;
}

absl::Status WithDatabaseName(const sql::Database& database, const absl::Status& status) {
  if (status.ok()) return status;
  const bool is_temporary = absl::IsAborted(status) || absl::IsDeadlineExceeded(status);
  return {is_temporary ? absl::StatusCode::kUnavailable : status.code(),
          absl::StrCat(database.name(), ": ", status.message())};
}

class SqlStore final : public Store {
 public:
  SqlStore(sql::Database database, const sql::ConnectionOptions& timeouts,
           std::unique_ptr<sql::Connection> session)
      : database_(std::move(database)), timeouts_(timeouts), table_(std::move(session)) {}

  absl::Status Open(const SqlOptions& options) {
    absl::Status status = CheckSqlDialect(session().dialect());
    if (status.ok()) status = AcquireLease(options);
    if (status.ok()) status = ConfigureSession(session());
    if (status.ok()) status = CheckDurability(options);
    if (status.ok()) status = CreateTables(session());
    if (status.ok()) status = FindMachineReports();
    if (!status.ok()) return status;
    const absl::StatusOr<Epoch> epoch = Epoch::Begin(session());
    if (!epoch.ok()) return epoch.status();
    epoch_ = *epoch;
    status = table_.LoadDamage();
    return status.ok() ? UpdateReplication() : status;
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    absl::StatusOr<std::optional<std::string>> value = table_.Get(key);
    if (!value.ok()) return WithDatabaseName(database_, value.status());
    return value;
  }

  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return WithDatabaseName(database_, table_.Scan(begin, end, visit));
  }

  std::vector<DamagedRange> Damage() const override { return table_.Damage(); }

  absl::Status Commit(const Batch& batch) override {
    if (batch.empty() && !table_.has_unsaved_damage()) return absl::OkStatus();
    has_committed_since_renewal_ = true;
    return Write(batch);
  }

  std::optional<uint64_t> FreeBytes() override {
    if (sqlite_lock_) return sqlite_lock_->FreeBytes();
    return replication_ ? LeastFreeBytes(*replication_) : std::nullopt;
  }

  // The database frees erased space by itself.
  void Reclaim(bool /*urgent*/) override {}

  absl::Status RenewLease() override {
    // A replaced primary still answers reads. Only a commit, which it cannot get confirmed, shows what it is.
    const bool is_idle = !std::exchange(has_committed_since_renewal_, false);
    const bool commits = table_.has_unsaved_damage() ||
                         (is_idle && session().dialect() == Dialect::kPostgres && MayFailOver(database_));
    const absl::Status renewed = commits ? Write({}) : WithDatabaseName(database_, epoch_->Check(session()));
    return renewed.ok() ? WithDatabaseName(database_, UpdateReplication()) : renewed;
  }

  std::optional<Replication> LastReplication() const override { return replication_; }

  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override {
    absl::StatusOr<std::unique_ptr<sql::Connection>> second = sql::Connection::Open(database_, timeouts_);
    if (!second.ok()) return second.status();
    auto snapshot = std::make_unique<RecordsTable>(*std::move(second));
    absl::Status status = PinSchema(snapshot->session()).status();
    if (status.ok()) status = RunAll(snapshot->session(), SnapshotStatements(session().dialect()));
    // The transaction's first read fixes the moment of the snapshot.
    if (status.ok()) status = epoch_->Check(snapshot->session());
    if (status.ok()) status = snapshot->LoadDamage();
    if (!status.ok()) return WithDatabaseName(database_, status);
    return snapshot;
  }

 private:
  sql::Connection& session() const { return table_.session(); }

  absl::Status Write(const Batch& batch) {
    return WithDatabaseName(database_, session().Transact([&] {
      const absl::Status locked = epoch_->Lock(session());
      return locked.ok() ? table_.Write(batch) : locked;
    }));
  }

  // Only a lost connection is an error, since a user without the right to look can still store.
  absl::Status UpdateReplication() {
    if (session().dialect() != Dialect::kPostgres) return absl::OkStatus();
    absl::StatusOr<Replication> read = ReadReplication(session());
    absl::Status status = read.status();
    if (read.ok()) replication_ = std::move(*read);
    if (status.ok() && has_machine_reports_) status = UpdateMachines();
    return absl::IsUnavailable(status) ? status : absl::OkStatus();
  }

  absl::Status FindMachineReports() {
    if (session().dialect() != Dialect::kPostgres) return absl::OkStatus();
    const absl::StatusOr<bool> found = HasMachineReports(session());
    has_machine_reports_ = found.value_or(false);
    return found.status();
  }

  absl::Status UpdateMachines() {
    absl::StatusOr<std::vector<Replication::Machine>> machines = ReadMachineReports(session());
    if (machines.ok()) replication_->machines = std::move(*machines);
    return machines.status();
  }

  absl::Status AcquireLease(const SqlOptions& options) {
    if (session().dialect() == Dialect::kSqlite) return LockSqliteFile();
    const absl::StatusOr<std::optional<std::string>> warning = PinSchema(session());
    if (!warning.ok()) return warning.status();
    absl::Status taken = TakeLease(session(), options.lease);
    if (!*warning) return taken;
    // A standby comes here every second, and only its error is logged just once.
    if (!taken.ok()) return {taken.code(), absl::StrCat(taken.message(), "; ", **warning)};
    options.warn(absl::StrCat(database_.name(), ": ", **warning));
    return taken;
  }

  absl::Status LockSqliteFile() {
    absl::StatusOr<SqliteLock> lock = SqliteLock::Take(session());
    if (!lock.ok()) return lock.status();
    sqlite_lock_.emplace(*std::move(lock));
    return absl::OkStatus();
  }

  absl::Status CheckDurability(const SqlOptions& options) const {
    const auto warnings = sql::RequireDurableCommits(session(), MayFailOver(database_));
    if (!warnings.ok()) return warnings.status();
    for (const std::string& warning : *warnings) options.warn(absl::StrCat(database_.name(), ": ", warning));
    return absl::OkStatus();
  }

  const sql::Database database_;
  const sql::ConnectionOptions timeouts_;
  // Before the table, so that it is held until the database has closed.
  std::optional<SqliteLock> sqlite_lock_;
  RecordsTable table_;
  std::optional<Epoch> epoch_;
  std::optional<Replication> replication_;
  bool has_machine_reports_ = false;
  bool has_committed_since_renewal_ = false;
};

}  // namespace

absl::Status CheckSqlDialect(Dialect dialect) {
  if (dialect == Dialect::kPostgres || dialect == Dialect::kMySql || dialect == Dialect::kSqlite)
    return absl::OkStatus();
  return absl::InvalidArgumentError("a broker can store only in PostgreSQL, MariaDB, MySQL or SQLite");
}

absl::StatusOr<std::unique_ptr<Store>> OpenSql(const sql::Database& database, const SqlOptions& options) {
  const sql::ConnectionOptions timeouts = Timeouts(database, options);
  absl::StatusOr<std::unique_ptr<sql::Connection>> session = sql::Connection::Open(database, timeouts);
  if (!session.ok()) return session.status();
  auto store = std::make_unique<SqlStore>(database, timeouts, *std::move(session));
  if (absl::Status opened = store->Open(options); !opened.ok()) return WithDatabaseName(database, opened);
  return store;
}

}  // namespace waybill::store
