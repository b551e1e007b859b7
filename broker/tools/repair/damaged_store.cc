#include "broker/tools/repair/damaged_store.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "rpc/wire/names.h"

namespace waybill::repair {
namespace {

using records::Kind;

struct KindOfLoss {
  Kind kind;
  const char* name;
  const char* consequence;
};

constexpr auto kKindsOfLoss = std::to_array<KindOfLoss>({
    {Kind::kApplication, "application settings",
     "what was added through the CLI or the console must be added again"},
    {Kind::kAdded, "nodes and routes",
     "those that were added through the CLI or the console must be added again"},
    {Kind::kSchedule, "schedules", "those that are not in the configuration file must be added again"},
    {Kind::kScheduleProgress, "progress of schedules",
     "they go on from the next start, and are no longer paused"},
    {Kind::kState, "state", "handlers find none for those keys"},
    {Kind::kResult, "results", "callers can no longer fetch them"},
    {Kind::kReplyStream, "reply streams", "an ended one fails its readers, and a running one starts again"},
    {Kind::kReplyChunk, "stored replies", "a reader that comes to them gets an error"},
    {Kind::kReplyEnd, "ends of reply streams", "their readers get an error after the last reply"},
    {Kind::kFirstCall, "idempotency keys", "a call that repeats one runs again"},
    {Kind::kSession, "client sessions",
     "a send that had no receipt yet may run twice if its sender repeats it"},
    {Kind::kMark, "client marks", "a send that had no receipt yet may run twice if its sender repeats it"},
    {Kind::kLinkMark, "link marks",
     "messages that a neighbour has not had confirmed may arrive and run again"},
    {Kind::kBlockedKey, "records of blocked keys",
     "a dead letter with no message parked behind it no longer holds its key"},
    {Kind::kRoutedTo, "routes of undoable requests", "an undo may not reach its request"},
    {Kind::kUndone, "records of undone requests", "such a request runs if it arrives after all"},
    {Kind::kEndedSaga, "records of ended sagas", "`waybill saga ended` does not list those sagas"},
    {Kind::kRun, "runs of workflows",
     "the calls that waited for them are dead letters, and a retry starts a new run"},
    {Kind::kJournal, "journals of workflows",
     "an open run with a gap in its journal is held, and must be terminated"},
    {Kind::kEndedRun, "records of ended runs", "`waybill workflow list` does not list those runs"},
    {Kind::kRunResult, "idempotency keys of ended runs", "a call that repeats one may start a new run"},
    {Kind::kHistory, "history", "`waybill trace` does not find those messages"},
});

bool Overlaps(const store::DamagedRange& range, const std::string& prefix) {
  return range.begin < records::PrefixEnd(prefix) && prefix < range.end;
}

// Empty for a key of another kind, or the kind's own start.
std::string BoundText(Kind kind, std::string_view key) {
  return key.size() > 1 && records::KindOf(key) == kind ? wire::Quoted(key.substr(1)) : "";
}

}  // namespace

std::optional<std::string> DamagedStore::GetBytes(std::string_view key) {
  if (!status_.ok()) return std::nullopt;
  absl::StatusOr<std::optional<std::string>> value = store_.Get(key);
  if (value.ok()) return *std::move(value);
  if (!absl::IsDataLoss(value.status())) status_ = value.status();
  return std::nullopt;
}

void DamagedStore::Scan(const std::string& prefix, Visitor visit) {
  if (!status_.ok()) return;
  status_.Update(
      store_.Scan(prefix, records::PrefixEnd(prefix), [&](std::string_view key, std::string_view value) {
        visit(key, value);
        return status_.ok();
      }));
}

std::set<std::string> DamagedStore::Names(Kind kind) {
  std::set<std::string> names;
  const std::string end = records::PrefixEnd(records::Prefix(kind));
  for (std::string from = records::Prefix(kind); status_.ok();) {
    std::string key;
    status_ = store_.Scan(from, end, [&](std::string_view found, std::string_view /*value*/) {
      key = found;
      return false;
    });
    if (key.empty()) break;
    const std::string name(records::KeyReader(key).Name());
    if (!name.empty() && std::ranges::all_of(name, absl::ascii_isgraph)) {
      names.insert(name);
    } else {
      MarkDamaged(key);
    }
    from = records::PrefixEnd(records::Prefix(kind, name));
  }
  return names;
}

bool DamagedStore::HasDamageUnder(const std::string& prefix) const {
  const auto next = unusable_.lower_bound(prefix);
  return (next != unusable_.end() && next->starts_with(prefix)) ||
         std::ranges::any_of(damage_,
                             [&](const store::DamagedRange& range) { return Overlaps(range, prefix); });
}

bool DamagedStore::IsLost(const std::string& key) const {
  if (!HasDamageUnder(key)) return false;
  return unusable_.contains(key) || MayBeOlder(key) || absl::IsDataLoss(store_.Get(key).status());
}

bool DamagedStore::MayBeOlder(std::string_view key) const {
  return has_older_values_ && std::ranges::any_of(damage_, [&](const store::DamagedRange& range) {
           return range.begin <= key && key < range.end;
         });
}

std::vector<Loss> DamagedStore::Losses() const {
  std::vector<Loss> losses;
  for (const auto& [kind, name, consequence] : kKindsOfLoss) {
    const std::string prefix = records::Prefix(kind);
    for (const store::DamagedRange& range : damage_) {
      if (Overlaps(range, prefix))
        losses.push_back({name, BoundText(kind, range.begin), BoundText(kind, range.end), consequence});
    }
    for (auto key = unusable_.lower_bound(prefix); key != unusable_.end() && key->starts_with(prefix); ++key)
      losses.push_back({name, BoundText(kind, *key), BoundText(kind, *key), consequence});
  }
  return losses;
}

}  // namespace waybill::repair
