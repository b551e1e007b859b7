#include "broker/storage/records/startup_state.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/records/fifo_position.h"
#include "broker/storage/records/reader.h"
#include "rpc/wire/names.h"
#include "waybill/partition.pb.h"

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

// A node that has lost any of these could repeat, reorder or misroute messages without knowing it.
constexpr std::array kEssentialKinds = {Kind::kFormat,  Kind::kNode, Kind::kApplication, Kind::kQueue,
                                        Kind::kSession, Kind::kMark, Kind::kAdded,       Kind::kLinkMark,
                                        Kind::kShipped, Kind::kFifo, Kind::kPartitions};

absl::Status NeedsRepair(std::string_view why) {
  return absl::DataLossError(
      absl::StrCat(wire::Absl(why), "; `waybill repair` saves what is left of a data folder"));
}

absl::Status CheckEssentialRanges(const store::Reader& store) {
  for (const store::DamagedRange& range : store.Damage()) {
    for (const Kind kind : kEssentialKinds) {
      if (range.begin < PrefixEnd(Prefix(kind)) && Prefix(kind) < range.end)
        return NeedsRepair("the store's settings or marks are damaged: " + range.cause);
    }
  }
  return absl::OkStatus();
}

// Calls take(KeyReader, Value&) for each record of a kind that parses.
template <typename Value, typename Take>
void ForEach(Reader& reader, Kind kind, Take take) {
  reader.Scan(Range::Under(Prefix(kind)), [&](std::string_view key, std::string_view bytes) {
    Value value;
    ParseValue(bytes, value) ? take(KeyReader(key), value) : reader.ReportDamage(key);
    return 0;
  });
}

void LoadEssentials(Reader& reader, StartupState& saved) {
  ForEach<storage::Application>(reader, Kind::kApplication, [&](KeyReader key, auto& value) {
    saved.applications[std::string(key.Name())] = std::move(value);
  });
  ForEach<storage::PartitionedApplication>(reader, Kind::kPartitions, [&](KeyReader key, const auto& value) {
    saved.partitions[std::string(key.Name())] = value.SerializeAsString();
  });
  ForEach<storage::Queue>(reader, Kind::kQueue, [&](KeyReader key, auto& value) {
    saved.queues[std::string(key.Name())].record = std::move(value);
  });
  ForEach<storage::Fifo>(reader, Kind::kFifo, [&](KeyReader key, auto& value) {
    const std::string queue(key.Name());
    const uint64_t number = key.Number();
    if (number == 0 || number > kMaxFifoNumber) return reader.ReportDamage(Prefix(Kind::kFifo, queue));
    saved.queues[queue].fifos[static_cast<uint32_t>(number)] = std::move(value);
  });
  ForEach<storage::Session>(reader, Kind::kSession, [&](KeyReader key, auto& value) {
    saved.sessions[key.Number()].record = std::move(value);
  });
  ForEach<wire::Receipt>(reader, Kind::kMark, [&](KeyReader key, auto& value) {
    SavedSession& session = saved.sessions[key.Number()];
    session.marks[key.Number()] = std::move(value);
  });
  ForEach<storage::AddedTopology>(reader, Kind::kAdded,
                                  [&](KeyReader, auto& value) { saved.added = std::move(value); });
  ForEach<wire::Landing>(reader, Kind::kLinkMark, [&](KeyReader key, const auto& value) {
    saved.link_marks[std::string(key.Name())][value.lane()] = value.sequence();
  });
  ForEach<std::string>(reader, Kind::kShipped, [&](KeyReader key, const auto& /*messages*/) {
    SavedShipment& shipment = saved.queues[std::string(key.Name())].shipments.emplace_back();
    shipment.neighbour = key.Name();
    shipment.lane = key.Number();
    shipment.sequence = key.Number();
  });
}

void LoadOthers(Reader& reader, StartupState& saved) {
  ForEach<std::string>(reader, Kind::kAges, [&](KeyReader key, const std::string& bytes) {
    const auto queue = saved.queues.find(key.Name());
    std::optional<Ages> ages = Ages::Decode(bytes);
    if (queue == saved.queues.end()) return;
    ages ? void(queue->second.ages = *std::move(ages))
         : reader.ReportDamage(Prefix(Kind::kAges, queue->first));
  });
  ForEach<std::string>(reader, Kind::kSchedule, [&](KeyReader key, std::string& bytes) {
    saved.schedules[std::string(key.Name())].record = std::move(bytes);
  });
  ForEach<std::string>(reader, Kind::kScheduleProgress, [&](KeyReader key, std::string& bytes) {
    saved.schedules[std::string(key.Name())].progress = std::move(bytes);
  });
  ForEach<wire::Advert>(reader, Kind::kAdvert,
                        [&](KeyReader, auto& value) { saved.adverts.push_back(std::move(value)); });
  ForEach<wire::LinkTotals>(reader, Kind::kLinkTotals, [&](KeyReader key, auto& value) {
    saved.link_totals[std::string(key.Name())] = std::move(value);
  });
  ForEach<storage::HistoryPage>(reader, Kind::kHistoryPage,
                                [&](KeyReader, const auto& value) { saved.history_bytes += value.bytes(); });
  ForEach<std::string>(reader, Kind::kRetainedBytes, [&](KeyReader key, const std::string& bytes) {
    if (!key.Rest().empty()) saved.retained_bytes[KindOf(key.Rest())] = NumberAt(bytes);
  });
  ForEach<std::string>(reader, Kind::kRestored,
                       [&](KeyReader, const auto& /*nothing*/) { saved.restored = true; });
}

// Names that come from keys go into frames as text, and nothing has parsed them.
absl::Status CheckNames(const StartupState& saved) {
  absl::Status status;
  const auto check = [&](std::string_view name) {
    if (std::ranges::all_of(name, absl::ascii_isgraph)) return;
    status.Update(NeedsRepair("the store is damaged: a record has the name " + wire::Quoted(name)));
  };
  for (const auto& [name, application] : saved.applications) check(name);
  for (const auto& [neighbour, marks] : saved.link_marks) check(neighbour);
  for (const auto& [name, queue] : saved.queues) {
    check(name);
    for (const SavedShipment& shipment : queue.shipments) check(shipment.neighbour);
  }
  return status;
}

absl::Status StatusOfEssentials(const Reader& reader) {
  return reader.damage().empty() ? reader.status() : NeedsRepair(reader.damage().front());
}

absl::Status LoadNode(const store::Reader& store, const std::string& node, StartupState& saved) {
  Reader reader(store);
  ForEach<storage::Node>(reader, Kind::kNode, [&](KeyReader, auto& value) { saved.node = std::move(value); });
  if (absl::Status read = StatusOfEssentials(reader); !read.ok() || saved.node.name() == node) return read;
  return absl::FailedPreconditionError(
      absl::StrCat("the store belongs to node ", wire::Quoted(saved.node.name()), ", not ",
                   wire::Quoted(node), "; message ids carry the name, so start it under that one"));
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

absl::StatusOr<StartupState> Load(store::Store& store, const std::string& node, const KeepTimes& keep) {
  StartupState saved;
  absl::Status status = CheckEssentialRanges(store);
  if (status.ok()) status = CheckFormat(store, node);
  if (status.ok()) status = LoadNode(store, node, saved);
  if (!status.ok()) return status;
  const absl::StatusOr<bool> is_old = NeedsMigration(store);
  if (!is_old.ok()) return is_old.status();
  saved.migrated = *is_old;
  if (*is_old) status = Migrate(store, keep);
  if (!status.ok()) return status;

  Reader reader(store);
  LoadEssentials(reader, saved);
  status = StatusOfEssentials(reader);
  // A store may meet its damage only in these reads.
  status.Update(CheckEssentialRanges(store));
  status.Update(CheckNames(saved));
  LoadOthers(reader, saved);
  status.Update(reader.status());
  if (!status.ok()) return status;
  saved.damage = reader.damage();
  if (const std::vector<store::DamagedRange> ranges = store.Damage(); !ranges.empty())
    saved.damage.push_back("the store has lost records to damage: " + ranges.back().cause);
  return saved;
}

}  // namespace waybill::records
