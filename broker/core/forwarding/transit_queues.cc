#include "broker/core/forwarding/transit_queues.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxTransitQueues = 100'000;
constexpr Millis kIdleTime = 5000;

}  // namespace

TransitQueues::TransitQueues(const TransitQueue::Deps& deps, const records::StartupState& saved)
    : Task(deps.scheduler), deps_(deps) {
  deps.network.Subscribe(*this);
  for (const auto& [name, queue] : saved.queues) {
    const QueueId id{queue.record.kind(), name, queue.record.node()};
    if (id.leaves_node()) queues_.try_emplace(name, deps_, index_, id, queue);
  }
}

Queue& TransitQueues::Open(const QueueId& id) {
  auto found = queues_.find(id.name);
  if (found != queues_.end()) return found->second.queue();
  Queue& queue = queues_.try_emplace(id.name, deps_, index_, id, records::SavedQueue()).first->second.queue();
  if (id.kind == storage::Queue::EVENTS) {
    // A pause of "events/NODE" holds for transient events too.
    found = queues_.find(QueueId::ForEvents(id.node, wire::PERSISTENT).name);
    if (found != queues_.end() && found->second.queue().is_paused()) queue.SetPaused(true);
  }
  return queue;
}

absl::Status TransitQueues::CheckRoom(const QueueId& id) {
  if (const auto found = queues_.find(id.name); found != queues_.end()) return found->second.CheckRoom();
  if (queues_.size() >= kMaxTransitQueues) FreeIdleSince(deps_.queues.now.steady);
  if (queues_.size() < kMaxTransitQueues) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the node is at its limit of ", kMaxTransitQueues, " remote destinations"));
}

uint64_t TransitQueues::QuotaBytes(const QueueId& id) const {
  const auto found = queues_.find(id.name);
  return found == queues_.end() ? 0 : found->second.queue().counters().quota_bytes();
}

void TransitQueues::Step(Wakeup& wakeup) {
  const Millis now = deps_.queues.now.steady;
  if (index_.idle_since.empty()) return;
  if (now >= next_sweep_) {
    FreeIdleSince(now - kIdleTime);
    next_sweep_ = now + kIdleTime;
  }
  if (!index_.idle_since.empty()) wakeup.AtSteady(next_sweep_);
}

void TransitQueues::FreeIdleSince(Millis time) {
  std::set<std::string> neighbours;
  std::erase_if(index_.idle_since, [&](const auto& idle) {
    if (idle.second > time) return false;
    const auto found = queues_.find(idle.first);
    if (!found->second.is_idle()) return true;
    for (const auto& [id, lane] : found->second.lanes()) neighbours.insert(lane.neighbour());
    found->second.queue().EraseRecords();
    queues_.erase(found);
    return true;
  });
  if (!neighbours.empty()) SendRosters(neighbours);
}

// Tells each neighbour which lanes are still in use, so that it can drop the marks of the others. The list is
// sent after the commit, because a crash before that could bring back a lane that it leaves out.
void TransitQueues::SendRosters(const std::set<std::string>& neighbours) {
  std::map<std::string, wire::Roster> rosters;
  for (const auto& [id, queue] : index_.lane_owners) {
    if (const std::string& neighbour = queue->lanes().at(id).neighbour(); neighbours.contains(neighbour))
      rosters[neighbour].add_lanes(id);
  }
  for (const std::string& neighbour : neighbours) {
    if (const Link* link = deps_.network.links().FindUp(neighbour))
      *deps_.queues.effects.after_commit.To(link->connection).mutable_roster() =
          std::move(rosters[neighbour]);
  }
}

void TransitQueues::OnLanding(const Link& link, const wire::Landing& landing) {
  deps_.network.totals().RaiseConfirmed(link.node, landing.total());
  const auto owner = index_.lane_owners.find(landing.lane());
  if (owner != index_.lane_owners.end()) owner->second->OnLanding(link, landing);
}

void TransitQueues::OnLinkDown(const Link& link, ConnectionId /*connection*/) {
  for (auto& [name, queue] : queues_) queue.OnLinkDown(link);
}

void TransitQueues::OnTopologyChanged() {
  for (auto& [name, queue] : queues_) queue.Schedule();
}

}  // namespace waybill::core
