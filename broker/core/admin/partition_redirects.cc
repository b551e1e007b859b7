// How PartitionRequests finds the nodes for a request about a partitioned application.

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/partition_requests.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/partitions/partitioned_application.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// What a request is about. `cursor` is set if it goes through all that a node has of the application.
struct RequestScope {
  std::string application{};
  std::vector<std::string> keys{};
  std::string* cursor = nullptr;
};

RequestScope ScopeOf(admin::Selection& selection) {
  if (selection.has_id()) return {};
  return {.application = selection.application(), .cursor = selection.mutable_cursor()};
}

template <typename Selection>
RequestScope ScopeOfKeyOrAll(Selection& selection) {
  if (!selection.key().empty()) return {selection.application(), {selection.key()}};
  return {.application = selection.application(), .cursor = selection.mutable_cursor()};
}

template <typename Items>
RequestScope ScopeOfKeys(const std::string& application, const Items& items) {
  RequestScope scope{application};
  for (const auto& item : items) scope.keys.push_back(item.key());
  return scope;
}

RequestScope ScopeOf(admin::Request& request) {
  using Request = admin::Request;
  switch (request.kind_case()) {
    case Request::kPause:
      return {request.pause().application()};
    case Request::kPeek:
      return ScopeOf(*request.mutable_peek());
    case Request::kPurge:
      return ScopeOf(*request.mutable_purge());
    case Request::kListDead:
      return ScopeOf(*request.mutable_list_dead());
    case Request::kSummarizeDead:
      return ScopeOf(*request.mutable_summarize_dead());
    case Request::kRetryDead:
      return ScopeOf(*request.mutable_retry_dead());
    case Request::kDropDead:
      return ScopeOf(*request.mutable_drop_dead());
    case Request::kFind:
      return {.application = request.find().application(),
              .cursor = request.mutable_find()->mutable_cursor()};
    case Request::kListEndedSagas:
      return {.application = request.list_ended_sagas().application(),
              .cursor = request.mutable_list_ended_sagas()->mutable_cursor()};
    case Request::kListStates:
      return ScopeOfKeyOrAll(*request.mutable_list_states());
    case Request::kListRuns:
      return ScopeOfKeyOrAll(*request.mutable_list_runs());
    case Request::kDropState:
      return {request.drop_state().application(), {request.drop_state().key()}};
    case Request::kShowRun:
      return {request.show_run().application(), {request.show_run().key()}};
    case Request::kChangeSagas:
      return ScopeOfKeys(request.change_sagas().application(), request.change_sagas().sagas());
    case Request::kChangeRuns:
      return ScopeOfKeys(request.change_runs().application(), request.change_runs().runs());
    default:
      return {};
  }
}

// The owners, and the listed nodes that have joined.
std::set<std::string> NodesAtWork(const PartitionContext& context) {
  std::set<std::string> nodes;
  for (const storage::Partition& partition : context.record.partitions()) nodes.insert(partition.owner());
  if (!context.declared) return nodes;
  for (const std::string& node : context.declared->nodes()) {
    if (context.AdvertOf(node) != nullptr) nodes.insert(node);
  }
  return nodes;
}

// The client's cursor is a node's name, a space, and that node's cursor. Returns the node.
absl::StatusOr<std::string> TakeNodeOfCursor(std::string& cursor, const std::set<std::string>& nodes) {
  if (cursor.empty()) return *nodes.begin();
  const size_t space = cursor.find(' ');
  std::string node = cursor.substr(0, space);
  if (space == std::string::npos || !wire::CheckName("node", node).ok())
    return absl::InvalidArgumentError("the cursor does not belong to this request");
  cursor.erase(0, space + 1);
  return node;
}

AdminResponder::Editor CursorEditor(const std::string& node, const std::set<std::string>& nodes) {
  const auto next = nodes.upper_bound(node);
  return [node, at_end = next == nodes.end() ? "" : *next + " "](admin::Response& response) {
    response.set_cursor(response.cursor().empty() ? at_end : absl::StrCat(node, " ", response.cursor()));
  };
}

}  // namespace

absl::StatusOr<std::string> PartitionRequests::OwnerOf(PartitionedApplication& application,
                                                       const std::vector<std::string>& keys,
                                                       bool is_for_this_node) const {
  const PartitionContext& context = application.context();
  std::string owner = is_for_this_node ? deps_.settings.node : "";
  for (const std::string& key : keys) {
    const uint32_t number = PartitionOfKey(key, context.count());
    const storage::Partition& partition = context.partition(number);
    if (owner.empty()) owner = partition.owner();
    const bool is_moving =
        partition.role() != storage::Partition::ACTIVE &&
        (partition.owner() == deps_.settings.node || partition.role() != storage::Partition::NONE);
    if (is_moving && owner == deps_.settings.node)
      return absl::UnavailableError(absl::StrCat(context.Describe(number), " is moving; try again"));
    if (partition.owner() == owner) continue;
    const std::string where = absl::StrCat("the key ", wire::Quoted(key), " is on node \"", partition.owner(),
                                           "\", not on \"", owner, "\"");
    return is_for_this_node
               ? absl::FailedPreconditionError(where)
               : absl::OutOfRangeError(where + "; one request can name only the keys of one node");
  }
  return owner;
}

absl::StatusOr<std::optional<PartitionRequests::Redirect>> PartitionRequests::Direct(
    const wire::Question& question, const AdminResponder& responder) {
  const std::string& asked = question.request().node();
  if (deps_.partitions.empty() || (!asked.empty() && asked != deps_.settings.node)) return std::nullopt;
  Redirect redirect{question, responder};
  admin::Request& outer = *redirect.question.mutable_request();
  admin::Request& request = outer.has_strict() ? *outer.mutable_strict() : outer;
  const RequestScope scope = ScopeOf(request);
  PartitionedApplication* application = deps_.partitions.Find(scope.application);
  if (application == nullptr || !application->context().has_map()) return std::nullopt;
  PartitionContext& context = application->context();
  if (!asked.empty() && (scope.keys.empty() || context.record.has_foreign_state())) return std::nullopt;

  // A run that has ended stays on the node that had its key then.
  if (!asked.empty() && question.hops() == 0 && request.has_show_run()) return std::nullopt;

  const std::set<std::string> nodes = NodesAtWork(context);
  absl::StatusOr<std::string> node =
      nodes.contains(deps_.settings.node) ? deps_.settings.node : *nodes.begin();
  if (!scope.keys.empty()) {
    node = OwnerOf(*application, scope.keys, !asked.empty());
  } else if (scope.cursor != nullptr) {
    node = TakeNodeOfCursor(*scope.cursor, nodes);
    if (node.ok()) redirect.responder = responder.WithEditor(CursorEditor(*node, nodes));
  } else if (request.has_pause()) {
    Control control = context.NewControl(0);
    control.set_pause(request.pause().paused());
    for (const std::string& each : nodes) context.Send(each, control);
  }
  if (!node.ok()) return node.status();
  outer.set_node(*node);
  return std::optional(std::move(redirect));
}

}  // namespace waybill::core
