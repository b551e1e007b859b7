#include "broker/storage/records/reading.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/run_writer.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::records {
namespace {

bool Contains(const storage::Settled& settled, uint64_t position) {
  const auto bound = std::ranges::lower_bound(settled.ranges(), position);
  return bound != settled.ranges().end() &&
         (*bound == position || (bound - settled.ranges().begin()) % 2 == 1);
}

// Calls take(key, value, page), which returns the bytes it has added or an error, up to the range's limits.
template <typename Item, typename Take>
absl::StatusOr<Page<Item>> ReadPage(const store::Reader& reader, const Range& range, Take take) {
  Page<Item> page;
  absl::Status status;
  size_t keys = 0;
  size_t bytes = 0;
  absl::Status scanned =
      reader.Scan(range.begin, range.end, [&](std::string_view key, std::string_view value) {
        if (keys++ >= range.max_keys || bytes >= range.max_bytes ||
            (!range.until.empty() && key >= range.until)) {
          page.next = key;
          return false;
        }
        const absl::StatusOr<size_t> taken = take(key, value, page.items);
        status = taken.status();
        bytes += taken.value_or(0);
        return taken.ok();
      });
  status.Update(scanned);
  if (!status.ok()) return status;
  return page;
}

size_t PayloadBytes(const Record& record) {
  size_t bytes = 0;
  for (const storage::Stored& stored : record.messages) bytes += stored.message().payload().size();
  return bytes;
}

}  // namespace

absl::Status Damaged(std::string_view key) {
  return absl::DataLossError(
      absl::StrCat("the store is damaged: the record ", wire::Quoted(key), " does not parse"));
}

absl::Status Decode(std::string_view key, std::string_view value, google::protobuf::MessageLite& into) {
  return into.ParseFromArray(value.data(), static_cast<int>(value.size())) ? absl::OkStatus() : Damaged(key);
}

absl::StatusOr<Record> DecodeRecord(const store::Reader& reader, std::string_view location,
                                    std::string_view value) {
  if (!IsLocation(location)) return Damaged(location);
  storage::Run run;
  if (absl::Status decoded = Decode(location, value, run); !decoded.ok()) return decoded;
  absl::StatusOr<std::optional<storage::Settled>> settled = std::nullopt;
  if (KindOf(location) == Kind::kRun)
    settled = Get<storage::Settled>(reader, WithKind(Kind::kSettled, location));
  if (!settled.ok()) return settled.status();

  Record record;
  record.location = location;
  record.messages.reserve(run.messages_size());
  RunIndex index;
  for (storage::Stored& stored : *run.mutable_messages()) {
    index.Add(stored.message());
    if (settled->has_value() && Contains(**settled, stored.position())) {
      record.settled.push_back(stored.position());
    } else {
      record.messages.push_back(std::move(stored));
    }
  }
  // Many wrong values parse, as a run without messages. A queue writes none of those.
  if (record.messages.empty() && (IsWaitingPlace(KindOf(location)) || KindOf(location) == Kind::kDead))
    return Damaged(location);
  index.ForEach(record.location,
                [&](std::string key, const std::string&) { record.index_keys.push_back(std::move(key)); });
  return record;
}

absl::StatusOr<std::optional<Record>> GetRecord(const store::Reader& reader, std::string_view location) {
  const absl::StatusOr<std::optional<std::string>> value = reader.Get(location);
  if (!value.ok()) return value.status();
  if (!value->has_value()) return std::nullopt;
  return DecodeRecord(reader, location, **value);
}

absl::StatusOr<Page<std::pair<std::string, std::string>>> ReadValues(const store::Reader& reader,
                                                                     const Range& range) {
  return ReadPage<std::pair<std::string, std::string>>(
      reader, range, [](std::string_view key, std::string_view value, auto& items) {
        items.emplace_back(key, value);
        return key.size() + value.size();
      });
}

absl::StatusOr<Page<Record>> ReadRecords(const store::Reader& reader, const Range& range) {
  return ReadPage<Record>(
      reader, range,
      [&](std::string_view key, std::string_view value, auto& items) -> absl::StatusOr<size_t> {
        absl::StatusOr<Record> record = DecodeRecord(reader, key, value);
        if (!record.ok()) return record.status();
        items.push_back(*std::move(record));
        return value.size();
      });
}

absl::StatusOr<Page<Record>> ReadExpiring(const store::Reader& reader, const Range& range) {
  std::set<std::string, std::less<>> seen;
  return ReadPage<Record>(reader, range,
                          [&](std::string_view key, std::string_view, auto& items) -> absl::StatusOr<size_t> {
                            KeyReader timer(key);
                            timer.Name();
                            timer.Number();
                            if (!seen.emplace(timer.Rest()).second) return 0;
                            absl::StatusOr<std::optional<Record>> record = GetRecord(reader, timer.Rest());
                            if (!record.ok()) return record.status();
                            if (!record->has_value()) return 0;
                            return PayloadBytes(items.emplace_back(**std::move(record)));
                          });
}

absl::StatusOr<std::shared_ptr<const Record>> Locator::Read(const std::string& location) {
  constexpr size_t kMaxRecent = 8;
  for (const std::shared_ptr<const Record>& record : recent_) {
    if (record->location == location) return record;
  }
  absl::StatusOr<std::optional<Record>> record = GetRecord(reader_, location);
  if (!record.ok()) return record.status();
  if (!record->has_value()) return nullptr;
  if (recent_.size() == kMaxRecent) recent_.pop_back();
  return recent_.emplace_front(std::make_shared<const Record>(**std::move(record)));
}

absl::StatusOr<std::vector<std::shared_ptr<const Record>>> Locator::Locate(const wire::Id& id) {
  const std::string prefix = Key(Kind::kLocator).Number(id.stream()).Number(id.number() / kIdsPerLocator);
  std::vector<std::string> locations;
  absl::Status decoded;
  absl::Status scanned =
      reader_.Scan(prefix, PrefixEnd(prefix), [&](std::string_view key, std::string_view value) {
        if (value.size() != 16 || !IsLocation(key.substr(prefix.size()))) {
          decoded = Damaged(key);
        } else if (NumberAt(value) <= id.number() && id.number() <= NumberAt(value.substr(8))) {
          locations.emplace_back(key.substr(prefix.size()));
        }
        return decoded.ok();
      });
  scanned.Update(decoded);
  if (!scanned.ok()) return scanned;
  std::ranges::reverse(locations);
  std::ranges::stable_partition(locations,
                                [](const std::string& key) { return KindOf(key) != Kind::kHistory; });

  std::vector<std::shared_ptr<const Record>> records;
  const auto is_it = [&](const storage::Stored& stored) { return wire::SameId(stored.message().id(), id); };
  for (const std::string& location : locations) {
    const absl::StatusOr<std::shared_ptr<const Record>> record = Read(location);
    if (!record.ok()) return record.status();
    if (*record != nullptr && std::ranges::any_of((*record)->messages, is_it)) records.push_back(*record);
  }
  return records;
}

absl::StatusOr<std::vector<Record>> Locate(const store::Reader& reader, const wire::Id& id) {
  const auto found = Locator(reader).Locate(id);
  if (!found.ok()) return found.status();
  std::vector<Record> records;
  records.reserve(found->size());
  for (const std::shared_ptr<const Record>& record : *found) records.push_back(*record);
  return records;
}

}  // namespace waybill::records
