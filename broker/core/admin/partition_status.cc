#include "broker/core/admin/partition_status.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/application_totals.h"
#include "broker/core/admin/partition_scope.h"
#include "broker/core/partitions/partitioned_application.h"
#include "rpc/wire/partition_shares.h"

namespace waybill::core {
namespace {

using PartitionShare = admin::PartitionedStatus::Share;

const std::string& NameInStatus(const admin::ApplicationStatus& application) {
  return application.settings().name();
}

// A node that only sends has no entry yet.
admin::ApplicationStatus& EntryFor(const PartitionContext& context, admin::NodeStatus& status) {
  auto& applications = *status.mutable_applications();
  const auto index =
      std::ranges::lower_bound(applications, context.name, {}, NameInStatus) - applications.begin();
  if (index == applications.size() || NameInStatus(applications[static_cast<int>(index)]) != context.name) {
    admin::ApplicationStatus& added = *applications.Add();
    if (context.declared) *added.mutable_settings() = *context.declared;
    added.mutable_settings()->set_name(context.name);
    added.mutable_settings()->clear_schema();
    added.set_origin(admin::ApplicationStatus::FILE);
    std::rotate(applications.pointer_begin() + index, applications.pointer_end() - 1,
                applications.pointer_end());
  }
  return applications[static_cast<int>(index)];
}

// As the map has it, which is all that is known of a node that does not answer.
PartitionShare ShareInMap(const admin::PartitionMap& map, const std::string& node) {
  PartitionShare share;
  share.set_node(node);
  for (const admin::PartitionMap::Partition& partition : map.partitions()) {
    if (partition.owner() != node) continue;
    share.set_owned(share.owned() + 1);
    if (!partition.moving_to().empty()) share.set_moving(share.moving() + 1);
    if (partition.lost()) share.set_lost(share.lost() + 1);
  }
  return share;
}

PartitionShare OwnShare(const PartitionContext& context, const admin::PartitionMap& map) {
  PartitionShare share = ShareInMap(map, context.self());
  for (const storage::Partition& partition : context.record.partitions()) {
    const bool runs = partition.role() == storage::Partition::ACTIVE;
    if (partition.owner() == context.self() && !runs) share.set_paused(share.paused() + 1);
  }
  for (const Queue* queue : HoldingQueuesOf(context.deps.queues.registry, context.name))
    share.set_held(share.held() + queue->counters().messages() - queue->counters().delayed());
  return share;
}

// Counts the calls that wait for their partition or their time as the application's own.
void CountHoldingQueues(const PartitionContext& context, admin::NodeStatus& status) {
  admin::ApplicationStatus& application = EntryFor(context, status);
  for (const Queue* queue : HoldingQueuesOf(context.deps.queues.registry, context.name)) {
    const QueueCounters& counters = queue->counters();
    admin::ApplicationStatus held;
    held.set_messages(counters.messages());
    held.set_bytes(counters.bytes());
    held.set_delayed(counters.delayed());
    held.set_dead(counters.record().dead());
    held.set_unseen(counters.record().unseen());
    held.set_oldest_at_ms(counters.OldestAt(context.deps.now.wall));
    AddCounts(held, application);
  }
  auto& transits = *status.mutable_transits();
  transits.erase(std::remove_if(transits.begin(), transits.end(),
                                [&](const auto& transit) { return IsQueueOf(transit.name(), context.name); }),
                 transits.end());
}

void KeepOnlyPartitioned(const Partitions& partitions, admin::NodeStatus& status) {
  admin::NodeStatus kept;
  kept.set_node(status.node());
  kept.set_disk(status.disk());
  kept.mutable_partitioned()->Swap(status.mutable_partitioned());
  for (admin::ApplicationStatus& application : *status.mutable_applications()) {
    if (partitions.Find(NameInStatus(application)) != nullptr)
      *kept.add_applications() = std::move(application);
  }
  status = std::move(kept);
}

// With the whole status of its application.
absl::StatusOr<PartitionShare> ShareIn(const StatusByNode& statuses, const std::string& node,
                                       const std::string& name) {
  const auto answer = statuses.find(node);
  if (answer == statuses.end()) return absl::UnavailableError("it has only just joined");
  if (!answer->second.ok()) return answer->second.status();
  const admin::NodeStatus& status = *answer->second;
  const auto partitioned =
      std::ranges::find(status.partitioned(), name, &admin::PartitionedStatus::application);
  const auto application = std::ranges::find(status.applications(), name, NameInStatus);
  if (partitioned == status.partitioned().end() || partitioned->shares().empty() ||
      application == status.applications().end())
    return absl::FailedPreconditionError(wire::kNotPartitionedThere);
  PartitionShare share = partitioned->shares(0);
  share.set_node(node);
  *share.mutable_application() = *application;
  if (status.disk() != admin::NodeStatus::OPEN)
    share.mutable_application()->add_warnings("the disk is nearly full");
  return share;
}

// Warns of what the totals would hide.
void WarnOfShares(const admin::PartitionedStatus& partitioned, admin::ApplicationStatus& total) {
  // With a map, the text itself says what waits.
  if (!partitioned.waiting_for().empty())
    total.add_warnings((partitioned.partitions() == 0 ? "its calls with keys wait: " : "") +
                       partitioned.waiting_for());
  for (const PartitionShare& share : partitioned.shares()) {
    const std::string node = "node " + share.node();
    if (share.lost() > 0)
      total.add_warnings(node + " has lost partitions, whose calls wait; see `waybill partition list`");
    if (share.paused() > share.lost())
      total.add_warnings(node +
                         " has paused partitions for a move, whose calls wait; see `waybill partition list`");
    if (share.error() == wire::kNotPartitionedThere) {
      total.add_warnings(absl::StrCat("the counts lack ", node, ": ", share.error()));
    } else if (!share.error().empty()) {
      total.add_warnings(absl::StrCat(node, " did not answer, so the counts lack its part: ", share.error()));
    } else if (share.owned() > 0 && share.application().instances() == 0 && total.instances() > 0) {
      total.add_warnings(node + " has no instance, so the keys of its partitions wait");
    }
    if (share.error().empty() && share.owned() > 0 && total.paused() && !share.application().paused())
      total.add_warnings(node + " is not paused, though another is; pause or resume the queue again");
  }
}

void AddTotalsOf(PartitionedApplication& application, const StatusByNode& statuses,
                 admin::PartitionedStatus& partitioned, admin::ApplicationStatus& entry) {
  const PartitionContext& context = application.context();
  const admin::PartitionMap map = application.Describe();
  admin::ApplicationStatus total;
  *total.mutable_settings() = entry.settings();
  total.set_origin(entry.origin());
  total.set_revision(entry.revision());
  std::set<std::string> nodes = NodesInStatus(context);
  if (entry.messages() + entry.dead() > 0) nodes.insert(context.self());
  partitioned.clear_shares();
  for (const std::string& node : nodes) {
    absl::StatusOr<PartitionShare> share = ShareIn(statuses, node, context.name);
    if (!share.ok()) {
      (*partitioned.add_shares() = ShareInMap(map, node)).set_error(std::string(share.status().message()));
      continue;
    }
    if (!context.declared || context.declared->nodes(0) == node)
      *total.mutable_subscriptions() = share->application().subscriptions();
    MoveIntoTotal(node, *share->mutable_application(), total);
    *partitioned.add_shares() = *std::move(share);
  }
  WarnOfShares(partitioned, total);
  entry = std::move(total);
}

}  // namespace

void DescribePartitions(const Partitions& partitions, const admin::GetStatus& request,
                        admin::NodeStatus& status) {
  for (PartitionedApplication* application : partitions.All()) {
    const PartitionContext& context = application->context();
    const admin::PartitionMap map = application->Describe();
    admin::PartitionedStatus& partitioned = *status.add_partitioned();
    partitioned.set_application(context.name);
    partitioned.set_partitions(static_cast<uint32_t>(map.partitions_size()));
    partitioned.set_waiting_for(map.waiting_for());
    PartitionShare& share = *partitioned.add_shares() = OwnShare(context, map);
    if (!request.partition_totals()) continue;
    CountHoldingQueues(context, status);
    *share.mutable_application() = CountsOf(EntryFor(context, status));
  }
  if (request.only_partitioned()) KeepOnlyPartitioned(partitions, status);
}

std::set<std::string> NodesInStatus(const PartitionContext& context) {
  std::set<std::string> nodes = NodesAtWork(context);
  if (context.declared) nodes.insert(context.declared->nodes().begin(), context.declared->nodes().end());
  return nodes;
}

void AddPartitionTotals(const Partitions& partitions, const StatusByNode& statuses,
                        admin::NodeStatus& status) {
  for (admin::PartitionedStatus& partitioned : *status.mutable_partitioned()) {
    if (PartitionedApplication* application = partitions.Find(partitioned.application()))
      AddTotalsOf(*application, statuses, partitioned, EntryFor(application->context(), status));
  }
}

}  // namespace waybill::core
