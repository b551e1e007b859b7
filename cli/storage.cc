#include "cli/storage.h"

#include <filesystem>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/migration.h"
#include "broker/storage/store/memory_store.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/tools/repair/read_only_folder.h"
#include "cli/log.h"
#include "view/text.h"

#ifdef WAYBILL_SQL
#include "broker/storage/store/sql/epoch.h"
#include "broker/storage/store/sql/records_table.h"
#include "broker/storage/store/sql/sql_store.h"
#endif

namespace waybill::cli {
namespace {

using config::Config;
using StoreOrError = absl::StatusOr<std::unique_ptr<store::Store>>;
using MigrationOrError = absl::StatusOr<std::optional<Migration>>;

std::optional<uint64_t> FreeBytesAt(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path, error);
  return error ? std::nullopt : std::optional(space.available);
}

MigrationOrError MigrationOf(const store::Reader& store, std::optional<uint64_t> free_bytes) {
  const absl::StatusOr<bool> is_needed = records::NeedsMigration(store);
  if (!is_needed.ok()) return is_needed.status();
  if (!*is_needed) return std::nullopt;
  const absl::StatusOr<uint64_t> bytes = records::MigrationBytes(store);
  if (!bytes.ok()) return bytes.status();
  return Migration{.needed_bytes = *bytes, .free_bytes = free_bytes};
}

MigrationOrError MigrationOfFolder(const std::string& folder) {
  const absl::StatusOr<std::unique_ptr<store::Reader>> reader = repair::OpenFolderReadOnly(folder);
  if (!reader.ok()) return reader.status();
  if (*reader == nullptr) return std::nullopt;
  return MigrationOf(**reader, FreeBytesAt(folder));
}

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

MigrationOrError MigrationOfDatabase(const Config& config) {
  const absl::StatusOr<sql::Database> database = ParseDatabase(config);
  if (!database.ok()) return database.status();
  std::optional<uint64_t> free_bytes;
  if (database->dialect() == sql::Dialect::kSqlite) {
    free_bytes = FreeBytesAt(database->name().substr(std::string_view("sqlite://").size()));
    // The file does not exist, and connecting would create it.
    if (!free_bytes) return std::nullopt;
  }
  absl::StatusOr<std::unique_ptr<sql::Connection>> session =
      sql::Connection::Open(*database, {.connect_timeout = absl::Seconds(2)});
  if (!session.ok()) return session.status();
  const absl::StatusOr<bool> has_tables = store::Epoch::HasTable(**session);
  if (!has_tables.ok()) return has_tables.status();
  if (!*has_tables) return std::nullopt;
  return MigrationOf(store::RecordsTable(*std::move(session)), free_bytes);
}

#else

absl::StatusOr<std::string> DatabaseName(const Config& /*config*/) {
  return absl::UnimplementedError("this waybill was built without SQL storage");
}

StoreOrError OpenDatabase(const Config& config) { return DatabaseName(config).status(); }

MigrationOrError MigrationOfDatabase(const Config& config) { return DatabaseName(config).status(); }

#endif

}  // namespace

absl::Status CheckStorage(const Config& config) {
  return config.storage == Config::Storage::kSql ? DatabaseName(config).status() : absl::OkStatus();
}

MigrationOrError FindPendingMigration(const Config& config) {
  if (config.storage == Config::Storage::kMemory) return std::nullopt;
  return config.storage == Config::Storage::kSql ? MigrationOfDatabase(config)
                                                 : MigrationOfFolder(config.data);
}

absl::Status CheckRoomFor(const Migration& migration) {
  if (migration.free_bytes.value_or(UINT64_MAX) >= migration.needed_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the store has format 1, and its migration needs ", view::SizeText(migration.needed_bytes),
                   " where ", view::SizeText(*migration.free_bytes), " are free; make room on its disk"));
}

StoreOrError OpenStore(const Config& config) {
  if (config.storage == Config::Storage::kMemory) return std::make_unique<store::MemoryStore>();
  StoreOrError store =
      config.storage == Config::Storage::kSql ? OpenDatabase(config) : store::OpenRocksDb(config.data);
  if (!store.ok()) return store;
  const MigrationOrError migration = MigrationOf(**store, (*store)->FreeBytes());
  // Loading the store reports damage, and says what to do about it.
  if (absl::IsDataLoss(migration.status())) return store;
  if (!migration.ok()) return migration.status();
  if (absl::Status room = CheckRoomFor(migration->value_or(Migration())); !room.ok()) return room;
  return store;
}

bool IsWorthWaitingFor(const Config& config) { return config.storage == Config::Storage::kSql; }

std::string DescribeStorage(const Config& config) {
  if (config.storage == Config::Storage::kSql) return DatabaseName(config).value_or("a database");
  return config.storage == Config::Storage::kMemory ? "memory, and loses them when it stops" : config.data;
}

}  // namespace waybill::cli
