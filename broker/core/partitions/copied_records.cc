#include "broker/core/partitions/copied_records.h"

#include <algorithm>
#include <array>

#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/partition_keys.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/ids.h"

namespace waybill::core {
namespace {

// The time of an end that is among the results comes first, since a run's report has a later one.
constexpr std::array kCopiedKinds = {records::Kind::kRunResult, records::Kind::kEndedRun,
                                     records::Kind::kUndone, records::Kind::kFirstCall,
                                     records::Kind::kState};
constexpr size_t kCopiedKeysPerRead = 4096;

uint32_t PartitionOfUndone(std::string_view key, std::string_view value, int partitions) {
  if (storage::Retained kept; records::ParseValue(value, kept) && !kept.request_key().empty())
    return PartitionOfKey(kept.request_key(), partitions);
  records::KeyReader parts(key);
  for (int name = 0; name < 3; ++name) parts.Name();
  const uint64_t stream = parts.Number();
  return PartitionOfRequest(stream, parts.Number(), partitions);
}

// Two nodes that send each other a partition would pass such a record to and fro.
bool IsAdoptedFirstCall(std::string_view key, std::string_view value, const std::string& self) {
  storage::Retained kept;
  return records::KindOf(key) == records::Kind::kFirstCall && records::ParseValue(value, kept) &&
         kept.first_call().id().node() != self;
}

// A restart has lost the transient calls of an earlier boot.
bool IsLiveFirstCall(const storage::Retained& kept, const PartitionDeps& deps) {
  const uint64_t boot = kept.first_call().boot();
  return kept.until_steady_ms() > deps.now.steady && (boot == 0 || boot == deps.boot);
}

}  // namespace

std::string StagedFirstCallKey(std::string_view application, uint32_t partition, std::string_view store_key) {
  std::string key = records::StagedPrefix(application, partition);
  records::AppendNumber(key, storage::MovedItem::SUSPENDED + 1);
  return key.append(store_key);
}

void AdoptFirstCall(const PartitionDeps& deps, storage::MovedItem::Kept& kept,
                    records::StoreValue<storage::Retained>& own) {
  storage::FirstCall& call = *kept.mutable_value()->mutable_first_call();
  if (const storage::Retained* known = own.Current(deps.effects.writes);
      known != nullptr && IsLiveFirstCall(*known, deps)) {
    // Only another node's record gives way, and only to a later use of the key.
    const wire::Id& id = known->first_call().id();
    if (id.node() == deps.settings.node || wire::SameId(id, call.id()) ||
        deps.now.steady - known->written_steady_ms() <= kept.age_ms())
      return;
  }
  if (call.boot() != 0) call.set_boot(deps.boot);
  deps.adopt_first_call(kept.store_key(), *kept.mutable_value(), kept.age_ms());
}

std::string CopiedRecords::PrefixOf(records::Kind kind) const {
  return kind == records::Kind::kRunResult ? records::Prefix(kind) : records::Prefix(kind, application_);
}

bool CopiedRecords::Includes(std::string_view key, std::string_view value) const {
  const records::Kind kind = records::KindOf(key);
  if (kind == records::Kind::kFirstCall) return true;
  if (kind == records::Kind::kUndone) return PartitionOfUndone(key, value, partitions_) == number_;
  if (kind == records::Kind::kState)
    return PartitionOfKey(key.substr(application_.size() + 2), partitions_) == number_;
  const std::string_view run = kind == records::Kind::kRunResult ? records::KeyReader(key).Bytes() : key;
  return !run.empty() && records::QueueOf(run) == application_ &&
         PartitionOfKey(records::UserKeyOf(run), partitions_) == number_;
}

CopiedPage CopiedRecords::Read(records::Reader& reader, const std::string& cursor) const {
  const records::Kind kind = cursor.empty() ? kCopiedKinds.front() : records::KindOf(cursor);
  const std::string prefix = PrefixOf(kind);
  CopiedPage page;
  page.next = reader.Scan(
      {.begin = std::max(prefix, cursor), .end = records::PrefixEnd(prefix), .max_keys = kCopiedKeysPerRead},
      [&](std::string_view key, std::string_view value) -> size_t {
        if (!Includes(key, value)) return value.size() / 8;
        page.items.emplace_back(key, value);
        return key.size() + value.size();
      });
  if (kind == records::Kind::kEndedRun) {
    // A key's newest run is its first record, and must be the last to be sent.
    if (page.next && !page.items.empty()) {
      const std::string last_key = records::UserKeyOf(page.items.back().first);
      page.next = std::max(*page.next, records::PrefixEnd(records::RunPrefix(kind, application_, last_key)));
    }
    std::ranges::reverse(page.items);
  }
  if (!page.next && kind != kCopiedKinds.back())
    page.next = PrefixOf(*(std::ranges::find(kCopiedKinds, kind) + 1));
  return page;
}

void CopiedRecords::AddRecord(std::string_view key, std::string_view value, const PartitionDeps& deps,
                              PartWriter& writer) const {
  storage::MovedItem item;
  if (records::KindOf(key) == records::Kind::kState) {
    item.mutable_state()->set_key(std::string(key.substr(application_.size() + 2)));
    records::ParseValue(value, *item.mutable_state()->mutable_state());
    return writer.Add(std::move(item));
  }
  // The next owner lets these lapse by itself.
  storage::Retained kept;
  if (value.empty() || !records::ParseValue(value, kept)) return;
  if (records::KindOf(key) == records::Kind::kFirstCall &&
      (!IsLiveFirstCall(kept, deps) || kept.first_call().id().node() == to_))
    return;
  storage::MovedItem::Kept& result = *item.mutable_kept();
  result.set_age_ms(deps.now.steady - kept.written_steady_ms());
  if (records::KindOf(key) != records::Kind::kEndedRun) {
    result.set_store_key(std::string(key));
    *result.mutable_value() = std::move(kept);
  } else {
    // A restarted run goes on as the next one, so no signal is late for it.
    if (kept.ended_run().state() == wire::RunReport::RESTARTED) return;
    const Millis ended = kept.ended_run().updated_at_ms();
    if (ended + absl::ToInt64Milliseconds(deps.settings.keep_early_signals) <= deps.now.wall) return;
    result.set_store_key(EndedRuns::EndTimeKey(
        records::RunKey(application_, records::UserKeyOf(key), kept.ended_run().method())));
    result.mutable_value()->mutable_ended_run()->set_updated_at_ms(ended);
  }
  writer.Add(std::move(item));
}

// A value that has changed since the read goes with the next commit anyway.
void CopiedRecords::Add(const CopiedPage& page, const PartitionDeps& deps, PartWriter& writer) const {
  for (const auto& [key, value] : page.items) {
    if (!deps.effects.writes.contains(key)) AddRecord(key, value, deps, writer);
  }
}

void CopiedRecords::AddChanges(const PartitionDeps& deps, PartWriter& writer) const {
  const store::Batch& writes = deps.effects.writes;
  for (const records::Kind kind : kCopiedKinds) {
    const std::string prefix = PrefixOf(kind);
    for (auto write = writes.lower_bound(prefix); write != writes.end() && write->first.starts_with(prefix);
         ++write) {
      const std::string_view value = write->second ? std::string_view(*write->second) : std::string_view();
      if (Includes(write->first, value) && !IsAdoptedFirstCall(write->first, value, deps.settings.node))
        AddRecord(write->first, value, deps, writer);
    }
  }
}

}  // namespace waybill::core
