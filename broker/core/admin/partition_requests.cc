#include "broker/core/admin/partition_requests.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/admin/partition_scope.h"
#include "broker/core/partitions/partitioned_application.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

const std::string& NextOwner(const admin::PartitionMap::Partition& partition) {
  return partition.moving_to().empty() ? partition.owner() : partition.moving_to();
}

bool IsPastCallingOff(const PartitionContext& context, uint32_t number) {
  const storage::Partition& partition = context.partition(number);
  return partition.owner() == context.self() &&
         (partition.role() == storage::Partition::DRAINING || partition.role() == storage::Partition::NONE);
}

void WarnOfUnreachable(const PartitionContext& context, admin::Response& response) {
  std::set<std::string> owners;
  std::set<std::string> next_owners;
  for (const admin::PartitionMap::Partition& partition : response.partition_map().partitions()) {
    owners.insert(partition.owner());
    if (!partition.moving_to().empty()) next_owners.insert(partition.moving_to());
  }
  const auto warn = [&](const std::set<std::string>& nodes, const char* effect) {
    for (const std::string& node : nodes) {
      if (node != context.self() && !context.deps.network.routing_table().IsReachable(node))
        response.add_warnings(absl::StrCat("node \"", node, "\" cannot be reached, so ", effect));
    }
  };
  warn(owners, "the calls of its partitions wait");
  warn(next_owners, "the moves to it wait");
}

// Leaves out the moves that wait for their turn.
void DescribeOwnMoves(const PartitionContext& context, admin::Response& response) {
  for (uint32_t number = 0; std::cmp_less(number, context.count()); ++number) {
    const admin::PartitionMap::Partition& partition =
        response.partition_map().partitions(static_cast<int>(number));
    const std::string& to = partition.moving_to();
    if (partition.owner() != context.self() || to.empty() || to == context.self()) continue;
    if (IsPastCallingOff(context, number)) {
      response.add_warnings(absl::StrCat("partition ", number, " is paused until node \"", to,
                                         "\" has taken it over; it is too late to call the move off"));
    } else if (context.record.has_outgoing() && context.record.outgoing().partition() == number) {
      response.add_warnings(absl::StrCat("partition ", number, " still runs while it is copied to node \"",
                                         to,
                                         "\", which waits while the application's queue or the disk is full "
                                         "there; to call the move off: waybill partition move ",
                                         context.name, " ", number, " ", context.self()));
    }
  }
}

// Gives the nodes shares that differ by at most one, with as few moves as that takes.
void BalanceOwners(std::vector<std::string>& owners,
                   const google::protobuf::RepeatedPtrField<std::string>& nodes) {
  std::map<std::string, size_t> counts;
  for (const std::string& owner : owners) ++counts[owner];
  std::vector<std::string> fullest(nodes.begin(), nodes.end());
  std::ranges::sort(fullest, [&](const auto& a, const auto& b) {
    return std::pair(counts[b], a) < std::pair(counts[a], b);
  });
  std::map<std::string, size_t> room;
  for (size_t i = 0; i < fullest.size(); ++i)
    room[fullest[i]] = (owners.size() / fullest.size()) + (i < owners.size() % fullest.size() ? 1 : 0);

  std::vector<std::string*> surplus;
  for (std::string& owner : owners) room[owner] > 0 ? void(--room[owner]) : surplus.push_back(&owner);
  for (std::string* owner : surplus) {
    const auto emptiest = std::ranges::max_element(room, {}, [](const auto& entry) { return entry.second; });
    *owner = emptiest->first;
    --emptiest->second;
  }
}

}  // namespace

absl::StatusOr<PartitionRequests::Plan> PartitionRequests::PlanFor(const admin::Request& request,
                                                                   PartitionedApplication& application,
                                                                   const admin::PartitionMap& map) {
  const PartitionContext& context = application.context();
  if (!context.has_map())
    return absl::FailedPreconditionError("the application has no partitions yet: " + map.waiting_for());
  Plan plan;
  for (const admin::PartitionMap::Partition& partition : map.partitions())
    plan.push_back(NextOwner(partition));
  if (request.has_balance_partitions()) {
    if (!context.declared)
      return absl::FailedPreconditionError("this node's file no longer has the application as partitioned");
    BalanceOwners(plan, context.declared->nodes());
    return plan;
  }
  const admin::PartitionMove& move = request.move_partition();
  if (move.partition() >= plan.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("application \"", context.name, "\" has the partitions 0 to ", plan.size() - 1));
  }
  plan[move.partition()] = move.node();
  return plan;
}

absl::Status PartitionRequests::CheckMove(PartitionedApplication& application, const std::string& owner,
                                          const std::string& to) {
  const PartitionContext& context = application.context();
  if (to == owner) return absl::OkStatus();
  const std::string node = "node " + wire::Quoted(to);
  if (!context.Lists(to)) {
    return absl::InvalidArgumentError(absl::StrCat(node, " is not among the `nodes` of application \"",
                                                   context.name, "\" in the file of node \"",
                                                   deps_.settings.node, "\""));
  }
  for (const std::string* end : {&owner, &to}) {
    if (*end != deps_.settings.node && !deps_.network.routing_table().IsReachable(*end))
      return absl::UnavailableError(
          absl::StrCat("node \"", *end, "\" cannot be reached, so nothing was moved"));
  }
  for (const std::string* party : {&to, &owner, &deps_.settings.node}) {
    if (IsLeafNode(deps_.network, *party))
      return absl::FailedPreconditionError(
          absl::StrCat("node \"", *party, "\" is a leaf, and cannot take part in a move"));
  }
  if (const wire::PartitionAdvert* advert = context.AdvertOf(to);
      to != deps_.settings.node && (advert == nullptr || advert->map_id() != context.record.map_id())) {
    return absl::FailedPreconditionError(
        node + " does not have the application as partitioned; upgrade it, or reload its file");
  }
  const auto has_instance = [&](const std::string& name) {
    const wire::Profile::Application* hosted = deps_.network.adverts().FindApplication(name, context.name);
    return name == deps_.settings.node ? context.application().instances().AnyActive() != nullptr
                                       : hosted != nullptr && hosted->has_instance();
  };
  if (has_instance(to) || !has_instance(owner)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("no instance of application \"", context.name,
                                                    "\" is running on ", node,
                                                    ", so the keys would stop there; start one first"));
}

absl::StatusOr<admin::Response> PartitionRequests::Ask(const admin::Request& request) {
  const std::string name =
      request.list_partitions() + request.move_partition().application() + request.balance_partitions();
  PartitionedApplication* application = deps_.partitions.Find(name);
  if (application == nullptr) {
    return absl::NotFoundError(absl::StrCat("node \"", deps_.settings.node,
                                            "\" has no partitioned application ", wire::Quoted(name)));
  }
  admin::Response response;
  admin::PartitionMap& map = *response.mutable_partition_map() = application->Describe();
  if (request.has_list_partitions()) {
    WarnOfUnreachable(application->context(), response);
    DescribeOwnMoves(application->context(), response);
    return response;
  }

  const absl::StatusOr<Plan> plan = PlanFor(request, *application, map);
  if (!plan.ok()) return plan.status();
  const bool accepts_loss = request.move_partition().accept_loss();
  std::vector<std::pair<std::string, Control>> moves;
  for (uint32_t number = 0; number < plan->size(); ++number) {
    admin::PartitionMap::Partition& partition = *map.mutable_partitions(static_cast<int>(number));
    const std::string& to = (*plan)[number];
    const bool is_accepted = accepts_loss && number == request.move_partition().partition() &&
                             partition.lost() && to == partition.owner();
    if (!is_accepted && (accepts_loss || to == NextOwner(partition))) continue;
    if (partition.lost() && !is_accepted) {
      return absl::FailedPreconditionError(absl::StrCat("the store of node \"", partition.owner(),
                                                        "\" lacks partition ", number,
                                                        "; restore it, or accept the loss first"));
    }
    if (request.has_move_partition() && IsPastCallingOff(application->context(), number)) {
      return absl::FailedPreconditionError(absl::StrCat("too late: ", application->context().Describe(number),
                                                        " is passing to node \"", partition.moving_to(),
                                                        "\"; move it again once it is there"));
    }
    if (absl::Status allowed = CheckMove(*application, partition.owner(), to); !allowed.ok()) return allowed;
    Control& control =
        moves.emplace_back(partition.owner(), application->context().NewControl(number)).second;
    control.mutable_move()->set_epoch(partition.epoch());
    control.mutable_move()->set_to(to);
    control.mutable_move()->set_accept_loss(is_accepted);
    partition.set_moving_to(to == partition.owner() ? "" : to);
  }
  for (const auto& [owner, control] : moves) application->context().Send(owner, control);
  response.set_affected(moves.size());
  return response;
}

}  // namespace waybill::core
