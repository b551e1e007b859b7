#include "broker/storage/store/rocksdb_database.h"

#include <rocksdb/listener.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "broker/storage/store/rocksdb_open.h"
#include "broker/storage/store/rocksdb_options.h"
#include "broker/storage/store/rocksdb_recovery.h"
#include "broker/storage/store/rocksdb_table_removal.h"

namespace waybill::store {
namespace {

// A little more than the batch takes in RocksDB's encoding, so that its buffer seldom has to grow.
size_t EncodedSize(const Batch& batch) {
  constexpr size_t kFramingBytes = 12;
  size_t bytes = kFramingBytes;
  for (const auto& [key, value] : batch) bytes += kFramingBytes + key.size() + (value ? value->size() : 0);
  return bytes;
}

rocksdb::Status EncodeBatch(const Batch& batch, const DamageList& damage, rocksdb::WriteBatch& changes) {
  for (const auto& [key, value] : batch) {
    if (key >= kReservedPrefix) return rocksdb::Status::InvalidArgument("a key starts with four 0xff bytes");
    rocksdb::Status added = value ? changes.Put(key, *value) : changes.Delete(key);
    for (const LostRange& range : damage.ranges()) {
      if (added.ok() && range.keys.Contains(key)) added = changes.Put(range.MarkerKey(key), "");
    }
    if (!added.ok()) return added;
  }
  return rocksdb::Status::OK();
}

// Moves `key`, which is in `range`, forward to the first key that has a marker, or to the end of the range.
rocksdb::Status SkipToMarker(rocksdb::DB& db, rocksdb::ReadOptions options, const LostRange& range,
                             std::string& key) {
  const std::string last = range.MarkerKey(range.keys.end);
  const rocksdb::Slice bound(last);
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> marker(db.NewIterator(options));
  marker->Seek(range.MarkerKey(key));
  if (!marker->status().ok()) return marker->status();
  key = marker->Valid() ? marker->key().ToString().substr(range.MarkerKey("").size()) : range.keys.end;
  return rocksdb::Status::OK();
}

}  // namespace

// Remembers the failure of a flush or a compaction.
class Database::ErrorListener final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    const std::scoped_lock lock(mutex_);
    // A failed write to the log is reported by its commit.
    if (reason != rocksdb::BackgroundErrorReason::kWriteCallback) error_ = *error;
  }

  // RocksDB's own recovery flushes whether or not there is room.
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }

  rocksdb::Status TakeError() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(error_, rocksdb::Status::OK());
  }

 private:
  std::mutex mutex_;
  rocksdb::Status error_;
};

Database::Database(DataFolder folder, rocksdb::Options options, DamageList damage, Mode mode)
    : folder_(std::move(folder)),
      mode_(mode),
      listener_(std::make_shared<ErrorListener>()),
      options_(std::move(options)),
      damage_(std::move(damage)) {
  options_.listeners.push_back(listener_);
}

void Database::Close() {
  sync_thread_.Wait();
  for (std::unique_ptr<rocksdb::Iterator>& iterator : iterators_) iterator.reset();
  const std::scoped_lock lock(snapshots_mutex_);
  for (const auto& [id, snapshot] : std::exchange(snapshots_, {})) db_->ReleaseSnapshot(snapshot);
  db_.reset();
  listener_->TakeError().PermitUncheckedError();
}

absl::Status Database::Open() {
  Close();
  ++times_opened_;
  return open_status_ = OpenAndRemoveDamagedTables();
}

absl::Status Database::OpenAndRemoveDamagedTables() {
  if (mode_ == Mode::kNormal && !options_.create_if_missing) {
    absl::StatusOr<std::vector<Finding>> found = PrepareLogsForReplay(folder_.path());
    if (!found.ok()) return found.status();
    std::ranges::move(*found, std::back_inserter(findings_));
  }
  for (;;) {
    const rocksdb::Status opened = OpenDatabase(options_, folder_.path(), db_);
    options_.create_if_missing = false;
    if (opened.ok()) return absl::OkStatus();
    if (absl::Status removed = RemoveTableThatCaused(opened); !removed.ok()) return removed;
  }
}

absl::Status Database::RemoveTableThatCaused(const rocksdb::Status& error) {
  if (!MayBeTableDamage(error)) return ToStatus(error, folder_.path());
  Close();
  const absl::StatusOr<std::optional<uint64_t>> table = FindDamagedTable(folder_, error);
  if (!table.ok()) return table.status();
  if (!*table) return NeedsRepair(folder_.path(), std::string(ToStatus(error, folder_.path()).message()));
  absl::StatusOr<Finding> alarm = RemoveDamagedTable(folder_, options_, **table, damage_);
  if (!alarm.ok()) return alarm.status();
  AddFinding(*std::move(alarm));
  return absl::OkStatus();
}

absl::Status Database::RecoverFromDamage(const rocksdb::Status& error) {
  const absl::Status removed = RemoveTableThatCaused(error);
  return removed.ok() ? Open() : removed;
}

absl::Status Database::RetryOnDamage(absl::FunctionRef<rocksdb::Status()> operation) {
  while (open_status_.ok()) {
    const rocksdb::Status status = operation();
    // A snapshot has ended.
    if (status.IsAborted() && !damage_.ranges().empty()) return absl::DataLossError(status.getState());
    if (!MayBeTableDamage(status)) return ToStatus(status, folder_.path());
    open_status_ = RecoverFromDamage(status);
  }
  return open_status_;
}

absl::Status Database::RecoverFromBackgroundError() {
  const rocksdb::Status error = listener_->TakeError();
  if (error.IsNoSpace()) return Open();
  if (MayBeTableDamage(error)) open_status_ = RecoverFromDamage(error);
  return open_status_;
}

rocksdb::Status Database::ReadOptionsFor(SnapshotId snapshot, rocksdb::ReadOptions& options) {
  if (snapshot == kLatest) return rocksdb::Status::OK();
  const std::scoped_lock lock(snapshots_mutex_);
  const auto found = snapshots_.find(snapshot);
  if (found == snapshots_.end())
    return rocksdb::Status::Aborted(
        "the snapshot has ended, as the store met a damaged table or a full disk");
  options.snapshot = found->second;
  return rocksdb::Status::OK();
}

rocksdb::Status Database::SkipHiddenKeys(const rocksdb::ReadOptions& options, std::string& key) const {
  if (!hides_lost_keys_ || damage_.ranges().empty()) return rocksdb::Status::OK();
  // Ranges may overlap, and a key needs a marker from each that contains it.
  std::string before;
  do {
    before = key;
    for (const LostRange& range : damage_.ranges()) {
      if (!range.keys.Contains(key)) continue;
      if (rocksdb::Status skipped = SkipToMarker(*db_, options, range, key); !skipped.ok()) return skipped;
    }
  } while (key != before);
  return rocksdb::Status::OK();
}

absl::StatusOr<std::optional<std::string>> Database::Get(SnapshotId snapshot, std::string_view key) {
  if (key >= kReservedPrefix) return std::nullopt;
  std::string visible_key;
  std::optional<std::string> value;
  absl::Status read = RetryOnDamage([&] {
    rocksdb::ReadOptions options;
    visible_key = key;
    rocksdb::Status status = ReadOptionsFor(snapshot, options);
    if (status.ok()) status = SkipHiddenKeys(options, visible_key);
    if (!status.ok() || visible_key != key) return status;
    status = db_->Get(options, key, &value.emplace());
    if (!status.IsNotFound()) return status;
    value.reset();
    return rocksdb::Status::OK();
  });
  if (!read.ok()) return read;
  if (visible_key == key) return value;
  return absl::DataLossError(absl::StrCat("the record \"", absl::CHexEscape(std::string(key)),
                                          "\" may have been lost with a damaged table"));
}

rocksdb::Status Database::ScanFrom(rocksdb::ReadOptions options, std::string& next_key, std::string_view end,
                                   Reader::Visitor visit) {
  const rocksdb::Slice bound(end);
  // Without the bound, the last step would walk all the tombstones that follow the range.
  options.iterate_upper_bound = &bound;
  // A backlog is read once, and must not push the indexes out.
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator>& entry = iterators_.emplace_back(db_->NewIterator(options));
  const absl::Cleanup forget = [this] { iterators_.pop_back(); };
  // The visitor gets copies, which stay valid if its own read closes RocksDB.
  std::string value;
  for (entry->Seek(next_key); entry->Valid();) {
    next_key.assign(entry->key().data(), entry->key().size());
    if (rocksdb::Status skipped = SkipHiddenKeys(options, next_key); !skipped.ok()) return skipped;
    if (entry->key() != next_key) return rocksdb::Status::OK();
    value.assign(entry->value().data(), entry->value().size());
    if (!visit(next_key, value)) break;
    next_key += '\0';
    if (!entry) return rocksdb::Status::OK();
    entry->Next();
  }
  if (entry && !entry->status().ok()) return entry->status();
  next_key = end;
  return rocksdb::Status::OK();
}

absl::Status Database::Scan(SnapshotId snapshot, std::string_view begin, std::string_view end,
                            Reader::Visitor visit) {
  end = std::min(end, kReservedPrefix);
  absl::Status scanned;
  for (std::string next_key(begin); scanned.ok() && next_key < end;) {
    scanned = RetryOnDamage([&] {
      rocksdb::ReadOptions options;
      const rocksdb::Status status = ReadOptionsFor(snapshot, options);
      return status.ok() && next_key < end ? ScanFrom(options, next_key, end, visit) : status;
    });
  }
  return scanned;
}

absl::Status Database::Write(const Batch& batch, bool sync) {
  // A compaction that has met damage makes RocksDB refuse writes, so they can safely be tried again.
  return RetryOnDamage([&] {
    rocksdb::WriteBatch changes(EncodedSize(batch));
    const rocksdb::Status encoded = EncodeBatch(batch, damage_, changes);
    rocksdb::WriteOptions options;
    options.sync = sync;
    return encoded.ok() ? db_->Write(options, &changes) : encoded;
  });
}

absl::Status Database::SyncWhile(absl::FunctionRef<void()> on_synced, absl::FunctionRef<void()> meanwhile) {
  rocksdb::Status synced;
  sync_thread_.Start([&, db = db_.get()] {
    synced = db->SyncWAL();
    if (synced.ok()) on_synced();
  });
  meanwhile();
  sync_thread_.Wait();
  return ToStatus(synced, folder_.path());
}

absl::StatusOr<Database::SnapshotId> Database::TakeSnapshot() {
  if (!open_status_.ok()) return open_status_;
  const std::scoped_lock lock(snapshots_mutex_);
  snapshots_[++last_snapshot_] = db_->GetSnapshot();
  return last_snapshot_;
}

void Database::ReleaseSnapshot(SnapshotId snapshot) {
  const std::scoped_lock lock(snapshots_mutex_);
  if (const auto released = snapshots_.extract(snapshot)) db_->ReleaseSnapshot(released.mapped());
}

std::vector<DamagedRange> Database::Damage() const {
  std::vector<DamagedRange> ranges;
  std::ranges::transform(damage_.ranges(), std::back_inserter(ranges), ToDamagedRange);
  return ranges;
}

}  // namespace waybill::store
