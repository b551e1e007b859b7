#include "broker/core/admin/partition_scope.h"

#include <algorithm>
#include <utility>

#include "broker/core/admin/queue_names.h"
#include "broker/core/partitions/partition_context.h"

namespace waybill::core {
namespace {

using ScopeKind = RequestScope::Kind;

constexpr std::string_view kHoldingQueuePrefix = "partition/";

template <typename Selection>
RequestScope PagedScope(ScopeKind kind, Selection& selection) {
  return {kind, selection.mutable_application(), selection.mutable_cursor()};
}

RequestScope ScopeOfSelection(admin::Selection& selection) {
  const bool is_one = selection.has_id() && selection.ids().empty();
  return PagedScope(is_one ? ScopeKind::kMessage : ScopeKind::kMessages, selection);
}

template <typename Selection>
RequestScope ScopeOfKey(Selection& selection) {
  return {
      .kind = ScopeKind::kKeys, .application = selection.mutable_application(), .keys = {selection.key()}};
}

template <typename Items>
RequestScope ScopeOfKeys(std::string* application, const Items& items) {
  RequestScope scope{ScopeKind::kKeys, application};
  for (const auto& item : items) scope.keys.push_back(item.key());
  return scope;
}

}  // namespace

RequestScope ScopeOf(wire::Question& question) {
  using Request = admin::Request;
  Request& outer = *question.mutable_request();
  Request& request = outer.has_strict() ? *outer.mutable_strict() : outer;
  switch (request.kind_case()) {
    case Request::kPause:
      return {ScopeKind::kEveryNode, request.mutable_pause()->mutable_application()};
    case Request::kSetSchema:
      return {ScopeKind::kEveryNode, request.mutable_set_schema()->mutable_application()};
    case Request::kCancel:
      return {ScopeKind::kMessage};
    case Request::kCancelCopy:
      return {ScopeKind::kMessage, request.mutable_cancel_copy()->mutable_application()};
    case Request::kEditDead:
      return {ScopeKind::kMessage, request.mutable_edit_dead()->mutable_application()};
    case Request::kPeek:
      return ScopeOfSelection(*request.mutable_peek());
    case Request::kPurge:
      return ScopeOfSelection(*request.mutable_purge());
    case Request::kListDead:
      return ScopeOfSelection(*request.mutable_list_dead());
    case Request::kSummarizeDead:
      return ScopeOfSelection(*request.mutable_summarize_dead());
    case Request::kRetryDead:
      return ScopeOfSelection(*request.mutable_retry_dead());
    case Request::kDropDead:
      return ScopeOfSelection(*request.mutable_drop_dead());
    case Request::kFind:
      return PagedScope(ScopeKind::kMessages, *request.mutable_find());
    case Request::kListEndedSagas:
      return PagedScope(ScopeKind::kRecords, *request.mutable_list_ended_sagas());
    case Request::kListRuns:
      return PagedScope(ScopeKind::kRecords, *request.mutable_list_runs());
    case Request::kListStates:
      return request.list_states().key().empty()
                 ? PagedScope(ScopeKind::kRecords, *request.mutable_list_states())
                 : ScopeOfKey(*request.mutable_list_states());
    case Request::kDropState:
      return ScopeOfKey(*request.mutable_drop_state());
    case Request::kShowRun:
      return ScopeOfKey(*request.mutable_show_run());
    case Request::kChangeSagas:
      return ScopeOfKeys(request.mutable_change_sagas()->mutable_application(),
                         request.change_sagas().sagas());
    case Request::kChangeRuns:
      return ScopeOfKeys(request.mutable_change_runs()->mutable_application(), request.change_runs().runs());
    default:
      return {};
  }
}

wire::Question QuestionFor(const wire::Question& question, const ApplicationPart& part) {
  wire::Question narrowed = question;
  admin::Request& request = *narrowed.mutable_request();
  request.set_node(part.node);
  if (part.name.empty()) return narrowed;
  if (request.has_cancel()) *request.mutable_cancel_copy()->mutable_id() = question.request().cancel();
  if (std::string* application = ScopeOf(narrowed).application) *application = part.name;
  return narrowed;
}

std::set<std::string> NodesAtWork(const PartitionContext& context) {
  std::set<std::string> nodes;
  for (const storage::Partition& partition : context.record.partitions()) nodes.insert(partition.owner());
  if (context.deps.applications.Find(context.name) != nullptr) nodes.insert(context.self());
  Network& network = context.deps.network;
  for (const auto& [node, profile] : network.adverts().profiles()) {
    const wire::PartitionAdvert* advert = context.AdvertOf(node);
    if (advert == nullptr || advert->map_id() == 0 || advert->map_id() != context.record.map_id()) continue;
    if (context.Lists(node) || (network.routing_table().IsReachable(node) && !IsLeafNode(network, node)))
      nodes.insert(node);
  }
  return nodes;
}

bool IsLeafNode(const Network& network, const std::string& node) {
  return std::ranges::any_of(network.adverts().profiles(), [&](const auto& named) {
    return std::ranges::any_of(named.second.links(), [&](const wire::Profile::Link& link) {
      return link.node() == node && link.leaf() && link.up();
    });
  });
}

bool IsQueueOf(std::string_view queue, std::string_view application) {
  if (queue.starts_with(application) && std::ranges::count(QueuesNamed(application), queue) > 0) return true;
  if (!queue.starts_with(kHoldingQueuePrefix)) return false;
  queue.remove_prefix(kHoldingQueuePrefix.size());
  return queue.substr(0, queue.find('/')) == application;
}

std::vector<const Queue*> HoldingQueuesOf(const QueueRegistry& queues, const std::string& application) {
  std::vector<const Queue*> holding;
  for (const auto& [name, queue] : queues.all()) {
    if (name != application && IsQueueOf(name, application) && !queue->empty()) holding.push_back(queue);
  }
  return holding;
}

}  // namespace waybill::core
