#include "broker/storage/store/rocksdb_store.h"

#include <rocksdb/db.h>
#include <rocksdb/transaction_log.h>

#include <algorithm>
#include <utility>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/last_commit.h"
#include "broker/storage/store/rocksdb_database.h"
#include "broker/storage/store/rocksdb_options.h"
#include "broker/storage/store/rocksdb_partitioner.h"
#include "broker/storage/store/rocksdb_space.h"

namespace waybill::store {
namespace {

class RocksDbSnapshot final : public Reader {
 public:
  RocksDbSnapshot(std::shared_ptr<Database> database, Database::SnapshotId id)
      : database_(std::move(database)), id_(id) {}
  RocksDbSnapshot(const RocksDbSnapshot&) = delete;
  RocksDbSnapshot& operator=(const RocksDbSnapshot&) = delete;
  ~RocksDbSnapshot() override { database_->ReleaseSnapshot(id_); }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    return database_->Get(id_, key);
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return database_->Scan(id_, begin, end, visit);
  }
  std::vector<DamagedRange> Damage() const override { return database_->Damage(); }

 private:
  const std::shared_ptr<Database> database_;
  const Database::SnapshotId id_;
};

class RocksDbStore final : public Store {
 public:
  RocksDbStore(std::shared_ptr<Database> database, std::shared_ptr<TablePartitionerFactory> partitioner,
               uint64_t disk_bytes)
      : database_(std::move(database)), space_(*database_, std::move(partitioner), disk_bytes) {}
  RocksDbStore(const RocksDbStore&) = delete;
  RocksDbStore& operator=(const RocksDbStore&) = delete;

  // Moves all commits from the log into tables, so that deleting the log of a stopped broker loses nothing.
  ~RocksDbStore() override {
    if (!last_commit_file_ || has_failed_ || database_->db() == nullptr || !space_.Flush(/*wait=*/true))
      return;
    last_commit_.is_flushed = last_commit_.sequence <= LastSequence();
    last_commit_file_->Write(last_commit_);
  }

  absl::Status Open() {
    space_.MakeRoomToOpen();
    if (absl::Status opened = database_->Open(); !opened.ok()) return opened;
    // Until the next commit the file goes on showing a loss, in case this start fails before the alarm is
    // raised.
    const LastCommit noted =
        ReadLastCommit(database_->folder().path()).value_or(std::nullopt).value_or(LastCommit{});
    last_commit_ = {.sequence = std::max(noted.sequence, LastSequence()), .log = CurrentLog().value_or(0)};
    absl::StatusOr<std::unique_ptr<LastCommitWriter>> file =
        LastCommitWriter::Open(database_->folder().path(), last_commit_);
    if (!file.ok()) return file.status();
    last_commit_file_ = *std::move(file);
    space_.AllocateSpare();
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    return database_->Get(Database::kLatest, key);
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return database_->Scan(Database::kLatest, begin, end, visit);
  }
  std::vector<DamagedRange> Damage() const override { return database_->Damage(); }
  std::vector<Finding> TakeFindings() override { return database_->TakeFindings(); }

  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override {
    const absl::StatusOr<Database::SnapshotId> id = database_->TakeSnapshot();
    if (!id.ok()) return id.status();
    return std::make_unique<RocksDbSnapshot>(database_, *id);
  }

  absl::Status Commit(const Batch& batch) override {
    if (batch.empty()) return absl::OkStatus();
    if (absl::Status written = Write(batch, /*sync=*/true); !written.ok()) return written;
    last_commit_file_->Write(last_commit_);
    space_.AfterCommit();
    return absl::OkStatus();
  }

  absl::Status CommitAndRead(const Batch& batch, absl::FunctionRef<void()> on_durable,
                             absl::FunctionRef<void()> read) override {
    if (absl::Status written = Write(batch, /*sync=*/false); !written.ok()) return written;
    const auto on_synced = [&] {
      last_commit_file_->Write(last_commit_);
      on_durable();
    };
    absl::Status synced = database_->SyncWhile(on_synced, read);
    has_failed_ |= !synced.ok();
    // A read that has met damage may have left the database closed.
    if (synced.ok() && database_->db() != nullptr) space_.AfterCommit();
    return synced;
  }

  std::optional<uint64_t> FreeBytes() override { return database_->db() == nullptr ? 0 : space_.FreeBytes(); }

  void Reclaim(bool urgent) override {
    // The next commit or read reports a failure.
    if (!database_->RecoverFromBackgroundError().ok()) return;
    SaveCommitsOfDeletedLog();
    space_.Reclaim(urgent);
  }

 private:
  absl::Status Write(const Batch& batch, bool sync) {
    if (!database_->open_status().ok()) return database_->open_status();
    if (absl::Status fits = space_.BeforeCommit(batch); !fits.ok()) return fits;
    absl::Status written = database_->Write(batch, sync);
    has_failed_ |= !written.ok();
    if (written.ok()) last_commit_.sequence = LastSequence();
    return written;
  }

  uint64_t LastSequence() const { return database_->db()->GetLatestSequenceNumber(); }

  // The number of the log that takes commits now. Nothing if its file is gone.
  std::optional<uint64_t> CurrentLog() const {
    std::unique_ptr<rocksdb::LogFile> log;
    if (!database_->db()->GetCurrentWalFile(&log).ok()) return std::nullopt;
    return log->LogNumber();
  }

  // RocksDB would go on writing to the deleted file, and a crash would lose those commits.
  void SaveCommitsOfDeletedLog() {
    if (CurrentLog()) return;
    // An empty memtable is not flushed, and so would keep its log.
    if (!database_->db()->Delete({}, kReservedPrefix).ok() || !space_.Flush(/*wait=*/true)) return;
    database_->AddFinding(
        {.is_alarm = false,
         .text = "the write-ahead log of " + Quoted(database_->folder().path()) +
                 " was deleted while in use. Its commits are saved, but a crash would have lost "
                 "them: keep log cleaners away from this folder"});
  }

  const std::shared_ptr<Database> database_;
  RocksDbSpace space_;
  LastCommit last_commit_;
  std::unique_ptr<LastCommitWriter> last_commit_file_;
  bool has_failed_ = false;
};

// Starting afresh beside data that has lost its manifest would delete that data.
absl::StatusOr<bool> IsNewStore(const std::filesystem::path& folder) {
  for (const char* extension : {".log", ".sst"}) {
    const absl::StatusOr<NumberedFiles> files = ListNumberedFiles(folder, extension);
    if (!files.ok()) return files.status();
    if (!files->empty()) return false;
  }
  return !Descriptor(folder / "CURRENT", O_PATH) &&
         ReadLastCommit(folder).value_or(LastCommit{}) == std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDb(const std::string& folder, const RocksDbOptions& options) {
  absl::StatusOr<DataFolder> locked = DataFolder::OpenOrCreate(folder);
  if (!locked.ok()) return locked.status();
  const absl::StatusOr<bool> is_new = IsNewStore(folder);
  if (!is_new.ok()) return is_new.status();
  absl::StatusOr<DamageList> damage = DamageList::Read(folder);
  if (!damage.ok()) return damage.status();

  const uint64_t disk_bytes = options.disk_bytes != 0 ? options.disk_bytes : locked->DiskSpace().total_bytes;
  rocksdb::Options tuned = OptionsForQueues(disk_bytes);
  if (options.env != nullptr) tuned.env = options.env;
  tuned.create_if_missing = *is_new;
  const auto partitioner = std::make_shared<TablePartitionerFactory>();
  tuned.sst_partitioner_factory = partitioner;
  auto store = std::make_unique<RocksDbStore>(
      std::make_shared<Database>(*std::move(locked), tuned, *std::move(damage)), partitioner, disk_bytes);
  if (absl::Status opened = store->Open(); !opened.ok()) return opened;
  return store;
}

}  // namespace waybill::store
