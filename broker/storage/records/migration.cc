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
#include "broker/storage/records/search_index.h"
#include "waybill/storage.pb.h"

namespace waybill::records {
namespace {

// What a store adds to a record's key and value, and to its erasure.
constexpr uint64_t kBytesPerChange = 64;

// A commit covers this many times more bytes of messages than of other records, since it writes little for
// them.
constexpr size_t kListBytesPerPageByte = 8;

// The kinds of record that change, and then the message lists, which get their search indexes.
constexpr std::array kMigratedKinds = {Kind::kQueue,   Kind::kBlockedKey, Kind::kFormat1Timer, Kind::kSegment,
                                       Kind::kParked,  Kind::kRetrying,   Kind::kDelayed,      Kind::kDead,
                                       Kind::kShipped, Kind::kHistory};

SearchIndex IndexOfList(std::string_view bytes) {
  SearchIndex index;
  if (storage::MessageList list; ParseValue(bytes, list)) {
    for (const storage::StoredMessage& stored : list.messages()) index.Add(stored.message());
  }
  return index;
}

// What the migration writes for one record.
uint64_t BytesFor(std::string_view key, std::string_view value) {
  if (!IsLocation(key)) return key.size() + value.size() + kBytesPerChange;
  const SearchIndex index = IndexOfList(value);
  if (index.empty()) return 0;
  // A page of the history also has its list of keys written again.
  return (KindOf(key) == Kind::kHistory ? 4 : 1) * (key.size() + index.Encode().size() + kBytesPerChange);
}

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
    if (IsLocation(key)) return IndexList(key, value);
    if (storage::Queue queue; KindOf(key) == Kind::kQueue && ParseValue(value, queue)) {
      SetKindFromName(QueueOf(key), queue);
      queue.clear_frontier();
      batch_[std::string(key)] = queue.SerializeAsString();
    } else if (KindOf(key) == Kind::kBlockedKey) {
      CountBlockedKey(key, value);
    }
    return value.size();
  }

  size_t IndexList(std::string_view location, std::string_view value) {
    if (const SearchIndex index = IndexOfList(value); !index.empty()) {
      batch_[SearchIndexKey(location)] = index.Encode();
      if (KindOf(location) == Kind::kHistory) AddToHistoryPage(location);
    }
    return value.size() / kListBytesPerPageByte;
  }

  // So that the index is erased with its page.
  void AddToHistoryPage(std::string_view location) {
    auto fetched = reader_.Get<storage::HistoryPage>(WithKind(Kind::kHistoryPage, location));
    if (storage::HistoryPage* page = fetched.Current(batch_)) {
      page->add_keys(SearchIndexKey(location));
      batch_[fetched.key()] = page->SerializeAsString();
    }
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
      bytes += 2 * BytesFor(key, value);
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
