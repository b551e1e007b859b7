#include "broker/tools/repair/retained_values.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "broker/storage/records/list_writer.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {
namespace {

using records::Kind;

class RetentionRebuilder {
 public:
  RetentionRebuilder(DamagedStore& source, StoreWriter& target, int64_t now)
      : source_(source), target_(target), now_(now) {}

  // An entry whose value is gone stays, as in a running broker, until it lapses.
  void CopyIndex(Kind index) {
    if (source_.GetBytes(records::RetainedBytesKey(index))) totals_[index] = 0;
    source_.Scan(records::Prefix(index), [&](std::string_view key, std::string_view size) {
      records::KeyReader parts(key);
      parts.Number();
      const uint64_t version = parts.Number();
      if (parts.Rest().empty() || size.size() != sizeof(uint64_t)) return;
      indexed_.insert(absl::HashOf(version, parts.Rest()));
      AddEntry(key, records::NumberAt(size));
    });
  }

  // A value without an index entry would never be erased, so it gets one in `index`.
  void CopyValues(Kind kind, Kind index) {
    source_.Scan(records::Prefix(kind), [&](std::string_view key, std::string_view bytes) {
      const std::optional<storage::Retained> value = source_.Parse<storage::Retained>(key, bytes);
      if (!value) return;
      target_.Put(key, bytes);
      const int64_t until = value->until_steady_ms();
      const uint64_t version = value->version() != 0 ? value->version() : until;
      if (until == 0 || indexed_.contains(absl::HashOf(version, key))) return;
      // Format 1 does not say when a value was written. The latest possible time ends none too early.
      const int64_t written = value->written_steady_ms() != 0 ? value->written_steady_ms()
                                                              : std::max<int64_t>(1, std::min(now_, until));
      AddEntry(records::RetentionKey(index, written, version, key),
               records::RetainedBytes(key, bytes.size()));
    });
  }

  void WriteTotals() {
    for (const auto& [index, bytes] : totals_)
      target_.Put(records::RetainedBytesKey(index), records::EncodeNumber(bytes));
  }

 private:
  void AddEntry(std::string_view key, uint64_t bytes) {
    target_.Put(key, records::EncodeNumber(bytes));
    totals_[records::KindOf(key)] += bytes;
  }

  DamagedStore& source_;
  StoreWriter& target_;
  const int64_t now_;
  // Hashes of the version and the key of each value that has an index entry.
  absl::flat_hash_set<size_t> indexed_;
  std::map<Kind, uint64_t> totals_;
};

}  // namespace

void CopyRetainedValues(DamagedStore& source, StoreWriter& target, int64_t now) {
  RetentionRebuilder rebuilder(source, target, now);
  for (const Kind index :
       {Kind::kUnfetchedResults, Kind::kFetchedResults, Kind::kTrimmedResults, Kind::kFirstCallAges,
        Kind::kUndoAges, Kind::kEndedSagaAges, Kind::kEndedRunAges, Kind::kRunResultAges}) {
    rebuilder.CopyIndex(index);
  }
  for (const Kind index : {Kind::kUnreadStreams, Kind::kReadStreams}) rebuilder.CopyIndex(index);
  for (const Kind kind : {Kind::kReplyEnd, Kind::kReplyRoute})
    rebuilder.CopyValues(kind, Kind::kUnreadStreams);
  rebuilder.CopyValues(Kind::kResult, Kind::kUnfetchedResults);
  rebuilder.CopyValues(Kind::kFirstCall, Kind::kFirstCallAges);
  rebuilder.CopyValues(Kind::kRoutedTo, Kind::kUndoAges);
  rebuilder.CopyValues(Kind::kUndone, Kind::kUndoAges);
  rebuilder.CopyValues(Kind::kEndedSaga, Kind::kEndedSagaAges);
  rebuilder.CopyValues(Kind::kEndedRun, Kind::kEndedRunAges);
  rebuilder.CopyValues(Kind::kRunResult, Kind::kRunResultAges);
  rebuilder.WriteTotals();
}

void CopyHistory(DamagedStore& source, StoreWriter& target) {
  source.Scan(records::Prefix(Kind::kHistory), [&](std::string_view location, std::string_view bytes) {
    std::optional<storage::MessageList> list = source.Parse<storage::MessageList>(location, bytes);
    if (!list || !records::ExpandRepeats(*list) || !records::IsLocation(location))
      return source.MarkDamaged(location);
    records::ListIndex index;
    for (const storage::StoredMessage& stored : list->messages()) index.Add(stored.message());
    storage::HistoryPage page;
    page.set_bytes(bytes.size());
    index.ForEach(std::string(location), [&](std::string key, const std::string& value) {
      target.Put(key, value);
      // As core::History counts an index.
      page.set_bytes(page.bytes() + (3 * key.size()) + value.size());
      page.add_keys(std::move(key));
    });
    target.Put(location, bytes);
    target.Put(records::WithKind(Kind::kHistoryPage, location), page);
  });
}

}  // namespace waybill::repair
