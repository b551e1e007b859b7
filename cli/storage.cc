#include "cli/storage.h"

#include "broker/storage/store/memory_store.h"
#include "broker/storage/store/rocksdb_store.h"
#include "cli/log.h"

#ifdef WAYBILL_SQL
#include "broker/storage/store/sql/sql_store.h"
#endif

namespace waybill::cli {
namespace {

using config::Config;
using StoreOrError = absl::StatusOr<std::unique_ptr<store::Store>>;

#ifdef WAYBILL_SQL

absl::StatusOr<sql::Database> ParseDatabase(const Config& config) {
  absl::StatusOr<sql::Database> database =
      sql::Database::Parse(config.database, {.password = config.database_password, .folder = config.folder});
  absl::Status status = database.status();
  if (status.ok() && database->dialect() != sql::Dialect::kOther)
    status = store::CheckSqlDialect(database->dialect());
  if (!status.ok()) return absl::Status(status.code(), "storage: " + std::string(status.message()));
  return database;
}

absl::StatusOr<std::string> DatabaseName(const Config& config) {
  const absl::StatusOr<sql::Database> database = ParseDatabase(config);
  if (!database.ok()) return database.status();
  return database->name();
}

StoreOrError OpenDatabase(const Config& config) {
  const absl::StatusOr<sql::Database> database = ParseDatabase(config);
  if (!database.ok()) return database.status();
  return store::OpenSql(*database,
                        {.warn = [](const std::string& text) { Log(core::Severity::kWarning, text); }});
}

#else

absl::StatusOr<std::string> DatabaseName(const Config& /*config*/) {
  return absl::UnimplementedError("this waybill was built without SQL storage");
}

StoreOrError OpenDatabase(const Config& config) { return DatabaseName(config).status(); }

#endif

}  // namespace

absl::Status CheckStorage(const Config& config) {
  return config.storage == Config::Storage::kSql ? DatabaseName(config).status() : absl::OkStatus();
}

StoreOrError OpenStore(const Config& config) {
  if (config.storage == Config::Storage::kSql) return OpenDatabase(config);
  if (config.storage == Config::Storage::kMemory) return std::make_unique<store::MemoryStore>();
  return store::OpenRocksDb(config.data);
}

bool IsWorthWaitingFor(const Config& config) { return config.storage == Config::Storage::kSql; }

std::string DescribeStorage(const Config& config) {
  if (config.storage == Config::Storage::kSql) return DatabaseName(config).value_or("a database");
  return config.storage == Config::Storage::kMemory ? "memory, and loses them when it stops" : config.data;
}

}  // namespace waybill::cli
