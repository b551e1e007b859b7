#include "broker/core/queue/fifo_scheduler.h"

#include <algorithm>

namespace waybill::core {
namespace {

// With less, a segment would be read again for each of its messages.
constexpr uint64_t kMinQuota = 4096;

void SetListed(FifoGroup::List& list, Fifo& fifo, bool& listed, bool wanted) {
  if (std::exchange(listed, wanted) == wanted) return;
  wanted ? void(list.emplace(fifo.turn, &fifo)) : void(list.erase(fifo.turn));
}

}  // namespace

uint64_t FifoScheduler::cached_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, group] : groups_) bytes += group.cached_bytes;
  return bytes;
}

void FifoScheduler::Add(Fifo& fifo, int level, const std::string& method) {
  FifoGroup& group = groups_[{level, method}];
  group.level = level;
  if (group.fifos++ == 0) group.method = method;
  group.may_trim = true;
  fifo.group = &group;
  fifo.turn = ++last_turn_;
  ++fifos_;
}

void FifoScheduler::Remove(Fifo& fifo) {
  sleepers_.erase({fifo.asleep_until, fifo.number});
  Unlist(fifo);
  SetCountedWeight(fifo, 0);
  fifo.group->asleep_bytes -= fifo.asleep_bytes;
  --fifos_;
  if (--fifo.group->fifos == 0) groups_.erase({fifo.group->level, fifo.group->method});
}

void FifoScheduler::Unlist(Fifo& fifo) {
  SetListed(fifo.group->ready, fifo, fifo.in_ready, false);
  SetListed(fifo.group->unread, fifo, fifo.in_unread, false);
  SetListed(fifo.group->blocked, fifo, fifo.in_blocked, false);
}

void FifoScheduler::SetCountedWeight(Fifo& fifo, uint32_t weight) {
  FifoGroup& group = *fifo.group;
  if (group.weight > 0) --busy_groups_;
  group.weight = group.weight - std::exchange(fifo.counted_weight, weight) + weight;
  if (group.weight > 0) ++busy_groups_;
}

void FifoScheduler::UpdateLists(Fifo& fifo) {
  FifoGroup& group = *fifo.group;
  const bool awake = !fifo.is_asleep();
  const bool has_backlog = fifo.cached_bytes > 0 || !fifo.backlog.exhausted();
  SetCountedWeight(fifo, awake && has_backlog ? fifo.weight : 0);
  group.asleep_bytes -= std::exchange(fifo.asleep_bytes, awake ? 0 : fifo.cached_bytes);
  group.asleep_bytes += fifo.asleep_bytes;
  const bool can_read = awake && fifo.backlog.can_read();
  const bool runs_low = can_read && fifo.cached_bytes <= QuotaOf(fifo) / 2;
  SetListed(group.ready, fifo, fifo.in_ready, awake && fifo.ready > 0);
  SetListed(group.unread, fifo, fifo.in_unread, runs_low);
  SetListed(group.blocked, fifo, fifo.in_blocked, can_read && !runs_low && fifo.ready == 0);
}

// Half of the queue's memory is for backlogs, and the rest for retries and parked messages.
uint64_t FifoScheduler::BudgetOf(const FifoGroup& group) const {
  const size_t groups = busy_groups_ + (group.weight == 0 ? 1 : 0);
  return std::max<uint64_t>(memory_.ShareLimit() / 2 / groups, 1);
}

// The quotas add up to half of the budget, so a new FIFO normally finds room.
uint64_t FifoScheduler::QuotaOf(const Fifo& fifo) const {
  const uint64_t budget = BudgetOf(*fifo.group);
  const uint64_t all = fifo.group->weight - fifo.counted_weight + fifo.weight;
  return std::max({budget / 2 * fifo.weight / all, std::min(kMinQuota, budget / 16), uint64_t{1}});
}

bool FifoScheduler::HasRoom(const Fifo& fifo) const {
  return fifo.cached_bytes < QuotaOf(fifo) && fifo.group->cached_bytes < BudgetOf(*fifo.group);
}

bool FifoScheduler::AwaitsRead(const FifoGroup& group) const {
  return !group.read_found_nothing &&
         (group.reading || (!group.unread.empty() && group.cached_bytes < BudgetOf(group)));
}

bool FifoScheduler::HasWork(const FifoGroup& group) const {
  return !group.held && (!group.ready.empty() || AwaitsRead(group));
}

const Fifo* FifoScheduler::Next() const {
  int level = -1;
  const Fifo* next = nullptr;
  for (auto entry = groups_.rbegin(); entry != groups_.rend(); ++entry) {
    const FifoGroup& group = entry->second;
    if (!HasWork(group)) continue;
    if (group.level != level) {
      if (level >= 0 && passed_over_[group.level] < kStartsPerLowerStart) continue;
      level = group.level;
      next = nullptr;
    }
    const Fifo* first = group.ready.empty() ? nullptr : group.ready.begin()->second;
    if (first != nullptr && (next == nullptr || first->turn < next->turn)) next = first;
  }
  return next;
}

void FifoScheduler::CountStart(Fifo& fifo) {
  const int level = fifo.group->level;
  fifo.group->read_found_nothing = false;
  passed_over_[level] = 0;
  const auto lower = std::find_if(groups_.rbegin(), groups_.rend(), [&](const auto& entry) {
    return entry.second.level < level && HasWork(entry.second);
  });
  if (lower != groups_.rend()) ++passed_over_[lower->second.level];

  if (++fifo.started_in_turn < fifo.weight) return;
  Unlist(fifo);
  fifo.started_in_turn = 0;
  fifo.turn = ++last_turn_;
  UpdateLists(fifo);
}

void FifoScheduler::Sleep(Fifo& fifo, Millis until) {
  sleepers_.erase({fifo.asleep_until, fifo.number});
  fifo.asleep_until = until;
  if (until != kNever) sleepers_.emplace(std::pair(until, fifo.number), &fifo);
  fifo.group->may_trim = true;
  UpdateLists(fifo);
}

void FifoScheduler::Wake(Fifo& fifo) {
  if (!fifo.is_asleep()) return;
  sleepers_.erase({std::exchange(fifo.asleep_until, Fifo::kAwake), fifo.number});
  UpdateLists(fifo);
}

Millis FifoScheduler::WakeDue(Millis now) {
  while (!sleepers_.empty() && sleepers_.begin()->first.first <= now) Wake(*sleepers_.begin()->second);
  return sleepers_.empty() ? kNever : sleepers_.begin()->first.first;
}

void FifoScheduler::ReleaseGroups() {
  for (auto& [name, group] : groups_) group.held = false;
}

}  // namespace waybill::core
