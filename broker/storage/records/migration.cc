#include "broker/storage/records/migration.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::records {
namespace {

// What a store adds to a record's key and value, and to its erasure.
constexpr uint64_t kBytesPerChange = 64;

// The kinds of record that change, in the order of their keys.
constexpr std::array kMigratedKinds = {Kind::kQueue, Kind::kBlockedKey, Kind::kFormat1Timer};

// Format 1 told a queue's kind by its name alone.
void SetKindFromName(std::string_view name, storage::Queue& queue) {
  const size_t at = name.find('@');
  const size_t slash = name.find('/');
  if (at != std::string_view::npos) {
    queue.set_kind(slash == std::string_view::npos ? storage::Queue::REMOTE : storage::Queue::REMOTE_KEYED);
    queue.set_node(std::string(name.substr(at + 1, slash - at - 1)));
  } else if (slash != std::string_view::npos) {
    queue.set_kind(name.starts_with("results/")   ? storage::Queue::RESULTS
                   : name.starts_with("replies/") ? storage::Queue::REPLIES
                                                  : storage::Queue::EVENTS);
    queue.set_node(std::string(name.substr(slash + 1)));
  }
}

// Converts one page of records into one commit.
class PageMigration {
 public:
  PageMigration(const store::Reader& store, const KeepTimes& keep) : reader_(store), keep_(keep) {
    StoreValue<storage::Node> node = reader_.Get<storage::Node>(Prefix(Kind::kNode));
    if (const storage::Node* record = reader_.Peek(node)) now_ = record->steady_ms();
  }

  // The commit also notes where to go on.
  absl::StatusOr<store::Batch> Convert(const std::string& from) {
    const auto* const kind = std::ranges::find(kMigratedKinds, KindOf(from));
    if (kind == kMigratedKinds.end()) return Damaged(Prefix(Kind::kMigration));
    std::optional<std::string> next =
        reader_.Scan({.begin = from, .end = PrefixEnd(Prefix(*kind))},
                     [&](std::string_view key, std::string_view value) { return ConvertRecord(key, value); });
    if (!next && kind + 1 != kMigratedKinds.end()) next = Prefix(*(kind + 1));
    batch_[Prefix(Kind::kMigration)] = std::move(next);
    if (!reader_.status().ok()) return reader_.status();
    return std::move(batch_);
  }

 private:
  // Returns the bytes that it has read.
  size_t ConvertRecord(std::string_view key, std::string_view value) {
    if (KindOf(key) == Kind::kFormat1Timer) return ConvertTimer(key);
    if (storage::Queue queue; KindOf(key) == Kind::kQueue && ParseValue(value, queue)) {
      SetKindFromName(QueueOf(key), queue);
      queue.clear_frontier();
      batch_[std::string(key)] = queue.SerializeAsString();
    } else if (KindOf(key) == Kind::kBlockedKey) {
      CountBlockedKey(key, value);
    }
    return value.size();
  }

  void CountBlockedKey(std::string_view key, std::string_view value) {
    StoreValue<storage::Queue> fetched = reader_.Get<storage::Queue>(Prefix(Kind::kQueue, QueueOf(key)));
    if (storage::Queue* queue = fetched.Current(batch_)) {
      queue->set_blocked_keys(queue->blocked_keys() + 1);
      batch_[fetched.key()] = queue->SerializeAsString();
    }
    if (storage::BlockedKey record; ParseValue(value, record) && record.holder() == 0)
      batch_[WithKind(Kind::kRunnableKey, key)] = "";
  }

  size_t ConvertTimer(std::string_view key) {
    batch_[std::string(key)] = std::nullopt;
    KeyReader parts(key);
    const auto until = static_cast<int64_t>(parts.Number());
    if (parts.Rest().empty()) return 0;
    const StoreValue<storage::Retained> fetched = reader_.Get<storage::Retained>(std::string(parts.Rest()));
    const storage::Retained* value = reader_.Peek(fetched);
    if (value == nullptr || value->until_steady_ms() != until) return 0;
    const bool is_result = KindOf(fetched.key()) == Kind::kResult;
    const Kind index = is_result ? Kind::kUnfetchedResults : Kind::kFirstCallAges;
    const int64_t kept_for = absl::ToInt64Milliseconds(is_result ? keep_.results : keep_.idempotency_keys);
    const int64_t written = std::max<int64_t>(1, std::min(now_, std::max(until, kept_for) - kept_for));
    const uint64_t bytes = RetainedBytes(fetched.key(), value->ByteSizeLong());
    batch_[RetentionKey(index, written, until, fetched.key())] = EncodeNumber(bytes);
    StoreValue<std::string> total = reader_.Get<std::string>(RetainedBytesKey(index));
    const std::string* before = total.Current(batch_);
    batch_[total.key()] = EncodeNumber(bytes + (before == nullptr ? 0 : NumberAt(*before)));
    return bytes;
  }

  Reader reader_;
  const KeepTimes& keep_;
  int64_t now_ = 0;
  store::Batch batch_;
};

}  // namespace

absl::StatusOr<bool> NeedsMigration(const store::Reader& store) {
  const absl::StatusOr<std::optional<std::string>> format = store.Get(Prefix(Kind::kFormat));
  if (!format.ok()) return format.status();
  const absl::StatusOr<std::optional<std::string>> progress = store.Get(Prefix(Kind::kMigration));
  if (!progress.ok()) return progress.status();
  return *format == "1" || progress->has_value();
}

absl::StatusOr<uint64_t> MigrationBytes(const store::Reader& store) {
  Reader reader(store);
  uint64_t bytes = 0;
  for (const Kind kind : kMigratedKinds) {
    reader.Scan(Range::Under(Prefix(kind)), [&](std::string_view key, std::string_view value) {
      bytes += 2 * (key.size() + value.size() + kBytesPerChange);
      return 0;
    });
  }
  if (!reader.status().ok()) return reader.status();
  return bytes;
}

absl::Status Migrate(store::Store& store, const KeepTimes& keep) {
  const absl::StatusOr<std::optional<std::string>> progress = store.Get(Prefix(Kind::kMigration));
  if (!progress.ok()) return progress.status();
  std::optional<std::string> next = progress->value_or(Prefix(kMigratedKinds.front()));
  if (next->empty()) return Damaged(Prefix(Kind::kMigration));
  while (next) {
    absl::StatusOr<store::Batch> batch = PageMigration(store, keep).Convert(*next);
    if (!batch.ok()) return batch.status();
    next = batch->at(Prefix(Kind::kMigration));
    (*batch)[Prefix(Kind::kFormat)] = absl::StrCat(kFormatVersion);
    if (absl::Status committed = store.Commit(*batch); !committed.ok()) return committed;
    store.Reclaim(/*urgent=*/false);
  }
  return absl::OkStatus();
}

}  // namespace waybill::records
