#include "broker/storage/records/snapshot.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reading.h"
#include "rpc/wire/names.h"

namespace waybill::records {
namespace {

absl::Status CheckFormat(store::Store& store, const std::string& node) {
  const absl::StatusOr<std::optional<std::string>> text = store.Get(Prefix(Kind::kFormat));
  if (!text.ok()) return text.status();
  if (text->has_value()) return CheckFormatVersion(**text);
  const absl::StatusOr<bool> empty = IsEmpty(store);
  if (!empty.ok()) return empty.status();
  if (!*empty) return absl::FailedPreconditionError("the store holds data that is not Waybill's");
  storage::Node record;
  record.set_name(node);
  return store.Commit({{Prefix(Kind::kFormat), absl::StrCat(kFormatVersion)},
                       {Prefix(Kind::kNode), record.SerializeAsString()}});
}

// Calls take(KeyReader, Value&) for each record of a kind.
template <typename Value, typename Take>
absl::Status ForEach(const store::Reader& reader, Kind kind, Take take) {
  absl::Status decoded;
  absl::Status status =
      reader.Scan(Prefix(kind), PrefixEnd(Prefix(kind)), [&](std::string_view key, std::string_view bytes) {
        Value value;
        decoded = Decode(key, bytes, value);
        if (decoded.ok()) take(KeyReader(key), value);
        return decoded.ok();
      });
  status.Update(decoded);
  return status;
}

absl::Status LoadQueues(const store::Reader& reader, Snapshot& snapshot) {
  absl::Status status = ForEach<storage::Application>(
      reader, Kind::kApplication,
      [&](KeyReader key, auto& value) { snapshot.applications[std::string(key.Name())] = std::move(value); });
  status.Update(ForEach<storage::Queue>(reader, Kind::kQueue, [&](KeyReader key, auto& value) {
    snapshot.queues[std::string(key.Name())].record = std::move(value);
  }));
  status.Update(ForEach<storage::BlockedKey>(reader, Kind::kBlockedKey, [&](KeyReader key, auto& value) {
    SavedQueue& queue = snapshot.queues[std::string(key.Name())];
    queue.blocked_keys[std::string(key.Bytes())] = std::move(value);
  }));
  return status;
}

absl::Status LoadAges(const store::Reader& reader, Snapshot& snapshot) {
  absl::Status decoded;
  const std::string prefix = Prefix(Kind::kAges);
  absl::Status status =
      reader.Scan(prefix, PrefixEnd(prefix), [&](std::string_view key, std::string_view bytes) {
        if (std::optional<Ages> ages = Ages::Decode(bytes)) {
          snapshot.queues[std::string(KeyReader(key).Name())].ages = *std::move(ages);
        } else {
          decoded = Damaged(key);
        }
        return decoded.ok();
      });
  status.Update(decoded);
  return status;
}

absl::Status LoadSessions(const store::Reader& reader, Snapshot& snapshot) {
  absl::Status status = ForEach<storage::Session>(reader, Kind::kSession, [&](KeyReader key, auto& value) {
    snapshot.sessions[key.Number()].record = std::move(value);
  });
  status.Update(ForEach<wire::Receipt>(reader, Kind::kMark, [&](KeyReader key, auto& value) {
    SavedSession& session = snapshot.sessions[key.Number()];
    session.marks[key.Number()] = std::move(value);
  }));
  return status;
}

absl::Status LoadNetwork(const store::Reader& reader, Snapshot& snapshot) {
  absl::Status status = ForEach<storage::Added>(
      reader, Kind::kAdded, [&](KeyReader, auto& value) { snapshot.added = std::move(value); });
  status.Update(ForEach<wire::Advert>(
      reader, Kind::kAdvert, [&](KeyReader, auto& value) { snapshot.adverts.push_back(std::move(value)); }));
  status.Update(ForEach<wire::Landing>(reader, Kind::kLinkMark, [&](KeyReader key, const auto& value) {
    snapshot.link_marks[std::string(key.Name())][value.lane()] = value.sequence();
  }));
  const std::string prefix = Prefix(Kind::kShipped);
  auto shipped = ReadRecords(
      reader, {.begin = prefix, .end = PrefixEnd(prefix), .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX});
  if (!shipped.ok()) return shipped.status();
  for (Record& record : shipped->items) {
    SavedQueue& queue = snapshot.queues[std::string(QueueOf(record.location))];
    queue.shipped.push_back(std::move(record));
  }
  return status;
}

// Names that come from keys go into frames as text, and nothing has parsed them.
absl::Status CheckNames(const Snapshot& snapshot) {
  absl::Status status;
  const auto check = [&](std::string_view name) {
    if (std::ranges::all_of(name, absl::ascii_isgraph)) return;
    status.Update(absl::DataLossError(
        absl::StrCat("the store is damaged: a record has the name ", wire::Quoted(name))));
  };
  for (const auto& [name, application] : snapshot.applications) check(name);
  for (const auto& [neighbour, marks] : snapshot.link_marks) check(neighbour);
  for (const auto& [name, queue] : snapshot.queues) {
    check(name);
    for (const Record& record : queue.shipped) {
      KeyReader stamp(record.location);
      stamp.Name();
      check(stamp.Name());
    }
  }
  return status;
}

}  // namespace

absl::Status CheckFormatVersion(const std::string& text) {
  if (text == kRestoringMark)
    return absl::FailedPreconditionError(
        "a restore into this store has not finished; run `waybill restore` again");
  uint64_t version = 0;
  if (!absl::SimpleAtoi(text, &version)) return absl::DataLossError("the store's format version is damaged");
  if (version <= kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the store has format version ", version,
                                                    ", and this release reads up to ", kFormatVersion,
                                                    "; run a newer Waybill on it"));
}

absl::StatusOr<bool> IsEmpty(const store::Reader& reader) {
  bool empty = true;
  absl::Status scanned =
      reader.Scan("", "\xff", [&](std::string_view, std::string_view) { return empty = false; });
  if (!scanned.ok()) return scanned;
  return empty;
}

absl::StatusOr<Snapshot> Load(store::Store& store, const std::string& node) {
  if (absl::Status format = CheckFormat(store, node); !format.ok()) return format;
  Snapshot snapshot;
  absl::Status status = ForEach<storage::Node>(
      store, Kind::kNode, [&](KeyReader, auto& value) { snapshot.node = std::move(value); });
  if (snapshot.node.name() != node) {
    status.Update(absl::FailedPreconditionError(
        absl::StrCat("the store belongs to node ", wire::Quoted(snapshot.node.name()), ", not ",
                     wire::Quoted(node), "; message ids carry the name, so start it under that one")));
  }
  status.Update(LoadQueues(store, snapshot));
  status.Update(LoadAges(store, snapshot));
  status.Update(LoadSessions(store, snapshot));
  status.Update(LoadNetwork(store, snapshot));
  status.Update(CheckNames(snapshot));
  status.Update(ForEach<storage::HistoryPage>(store, Kind::kHistoryPage, [&](KeyReader, const auto& value) {
    snapshot.history_bytes += value.bytes();
  }));
  if (!status.ok()) return status;
  return snapshot;
}

}  // namespace waybill::records
