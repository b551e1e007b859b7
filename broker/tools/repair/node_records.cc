#include "broker/tools/repair/node_records.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "waybill/partition.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::repair {
namespace {

using records::Kind;

// Copies the records that parse. Returns whether there was any.
template <typename Value>
bool CopyValid(DamagedStore& source, StoreWriter& target, const std::string& prefix) {
  bool has_copied = false;
  source.Scan(prefix, [&](std::string_view key, std::string_view bytes) {
    if (!source.Parse<Value>(key, bytes)) return;
    target.Put(key, bytes);
    has_copied = true;
  });
  return has_copied;
}

// A clock that started again from zero would put off every retry, and keep every result, for as long as the
// node had run.
int64_t LatestSteadyTime(DamagedStore& source) {
  uint64_t latest = 0;
  for (const Kind kind :
       {Kind::kHistoryPage, Kind::kUnfetchedResults, Kind::kFetchedResults, Kind::kFirstCallAges,
        Kind::kUndoAges, Kind::kEndedSagaAges, Kind::kEndedRunAges, Kind::kRetrying}) {
    source.Scan(records::Prefix(kind), [&](std::string_view key, std::string_view /*value*/) {
      records::KeyReader parts(key);
      if (kind == Kind::kRetrying) parts.Name();
      latest = std::max(latest, parts.Number());
    });
  }
  return static_cast<int64_t>(latest);
}

}  // namespace

absl::StatusOr<storage::Node> ReadNode(DamagedStore& source, const std::string& node) {
  storage::Node record = source.Get<storage::Node>(records::Prefix(Kind::kNode)).value_or(storage::Node());
  if (!source.status().ok()) return source.status();
  if (!record.name().empty()) {
    if (node.empty() || node == record.name()) return record;
    return absl::FailedPreconditionError(absl::StrCat(
        "the store belongs to node ", wire::Quoted(record.name()), ", not ", wire::Quoted(node)));
  }
  if (node.empty())
    return absl::FailedPreconditionError("the store has lost its node's name; give that with --node");
  if (absl::Status valid = wire::CheckName("node", node); !valid.ok()) return valid;
  record.set_name(node);
  record.set_steady_ms(LatestSteadyTime(source));
  return record;
}

void CopyApplications(DamagedStore& source, StoreWriter& target, const std::set<std::string>& with_queues,
                      Report& report) {
  std::set<std::string> names = source.Names(Kind::kApplication);
  names.merge(source.Names(Kind::kState));
  names.insert(with_queues.begin(), with_queues.end());
  for (const std::string& name : names) {
    const bool has_state = CopyValid<wire::State>(source, target, records::Prefix(Kind::kState, name));
    const std::string key = records::Prefix(Kind::kApplication, name);
    std::optional<storage::Application> record = source.Get<storage::Application>(key);
    if (!record) {
      if (!with_queues.contains(name) && !source.IsLost(key)) continue;
      record.emplace();
      report.recreated_applications.push_back(name);
    }
    if (has_state) record->set_stateful(true);
    target.Put(key, *record);
  }
}

// A client that finds its session again resends what has no receipt, and relies on the marks to drop repeats.
// One that finds its session gone tells its caller that the outcome is unknown.
void CopySessions(DamagedStore& source, StoreWriter& target, Report& report) {
  source.Scan(records::Prefix(Kind::kSession), [&](std::string_view key, std::string_view bytes) {
    const std::string marks_prefix = records::WithKind(Kind::kMark, key);
    source.Scan(marks_prefix, [&](std::string_view mark_key, std::string_view mark) {
      source.Parse<wire::Receipt>(mark_key, mark);
    });
    // A commit that is missing may have had the latest marks.
    if (!source.Parse<storage::Session>(key, bytes) || source.HasDamageUnder(marks_prefix) ||
        report.may_lack_commits) {
      ++report.ended_sessions;
      return;
    }
    target.Put(key, bytes);
    CopyValid<wire::Receipt>(source, target, marks_prefix);
  });
}

void CopyNetwork(DamagedStore& source, StoreWriter& target) {
  CopyValid<storage::AddedTopology>(source, target, records::Prefix(Kind::kAdded));
  CopyValid<storage::PartitionedApplication>(source, target, records::Prefix(Kind::kPartitions));
  CopyValid<storage::Schedule>(source, target, records::Prefix(Kind::kSchedule));
  CopyValid<storage::ScheduleProgress>(source, target, records::Prefix(Kind::kScheduleProgress));
  CopyValid<wire::Advert>(source, target, records::Prefix(Kind::kAdvert));
  CopyValid<wire::LinkTotals>(source, target, records::Prefix(Kind::kLinkTotals));
  for (const std::string& neighbour : source.Names(Kind::kLinkMark))
    CopyValid<wire::Landing>(source, target, records::Prefix(Kind::kLinkMark, neighbour));
}

}  // namespace waybill::repair
