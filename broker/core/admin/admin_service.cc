#include "broker/core/admin/admin_service.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/core/admin/partition_status.h"
#include "broker/core/admin/queue_names.h"
#include "broker/core/common/settings_revision.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// For requests that need no read of the store.
absl::Status AnswerIfOk(const absl::Status& status, const AdminResponder& responder) {
  if (status.ok()) responder.Answer({});
  return status;
}

absl::Status AnswerIfOk(absl::StatusOr<admin::Response> response, const AdminResponder& responder) {
  if (!response.ok()) return response.status();
  responder.Answer(*std::move(response));
  return absl::OkStatus();
}

void DescribeReplication(const store::Replication& replication, admin::ReplicationStatus& status) {
  status.set_active_broker(replication.active_broker);
  status.set_primary(replication.primary);
  status.set_replicated(replication.replicated);
  for (const store::Replication::Replica& replica : replication.replicas) {
    admin::ReplicationStatus::Replica& described = *status.add_replicas();
    described.set_name(replica.name);
    if (replica.synchronous) described.set_synchronous(*replica.synchronous);
    if (replica.lag_bytes) described.set_lag_bytes(*replica.lag_bytes);
  }
  for (const store::Replication::Machine& machine : replication.machines) {
    admin::ReplicationStatus::Machine& described = *status.add_machines();
    described.set_name(machine.name);
    if (machine.disk_free_bytes) described.set_disk_free_bytes(*machine.disk_free_bytes);
    described.set_certificate_expires_at_ms(machine.certificate_expires_at_ms);
  }
}

}  // namespace

void AdminService::Ask(const wire::Question& question, const std::string& account,
                       const AdminResponder& responder) {
  if (!redirects_.Take(question, account, responder)) AskOneNode(question, account, responder);
}

void AdminService::AskOneNode(const wire::Question& question, const std::string& account,
                              const AdminResponder& responder) {
  const AdminResponder logged = log_.Watch(question, responder);
  if (const std::string& node = question.request().node(); !node.empty() && node != deps_.settings.node)
    return deps_.forwarder.Ask(question, logged);
  const admin::Request& request = wire::Unwrapped(question.request());
  const CallerFilter callers{{question.callers().begin(), question.callers().end()}};
  absl::Status begun = wire::CheckConditions(question.request());
  begun.Update(CheckQueue(request));
  begun.Update(checks_.CheckRevision(request));
  if (begun.ok()) begun = Begin(request, callers, account, question.requester(), logged);
  if (!begun.ok()) responder.Fail(begun);
}

void AdminService::SetPaused(const std::string& name, bool paused) const {
  const std::vector<std::string> named = QueuesNamed(name);
  // A pause of "events/NODE" is kept in that queue, from which a new one for transient events takes it.
  if (deps_.queues.Find(name) == nullptr)
    deps_.transits.Open(QueueId::ForEvents(deps_.queues.Find(named.back())->id().node, wire::PERSISTENT));
  for (const std::string& one : named) {
    if (Queue* queue = deps_.queues.Find(one)) queue->SetPaused(paused);
  }
}

absl::Status AdminService::CheckQueue(const admin::Request& request) {
  std::string name = request.pause().application() + request.find().application();
  for (const admin::Selection* selection :
       {&request.peek(), &request.purge(), &request.list_dead(), &request.summarize_dead(),
        &request.retry_dead(), &request.drop_dead()}) {
    if (!selection->has_id() || request.has_peek() || request.has_purge()) name += selection->application();
  }
  const auto exists = [&](const std::string& queue) { return deps_.queues.Find(queue) != nullptr; };
  if ((name.empty() && !request.has_pause()) || std::ranges::any_of(QueuesNamed(name), exists))
    return absl::OkStatus();
  if (name.find_first_of("@/") != std::string::npos)
    return absl::NotFoundError("nothing waits on this node for " + wire::Quoted(name));
  return deps_.applications.Get(name).status();
}

absl::Status AdminService::Begin(const admin::Request& request, const CallerFilter& callers,
                                 const std::string& account, const wire::Requester& requester,
                                 const AdminResponder& responder) {
  using enum DeadLetterAction;
  switch (request.kind_case()) {
    case admin::Request::kStatus:
      responder.Answer(Status(request.status()));
      return absl::OkStatus();
    case admin::Request::kAddApplication:
    case admin::Request::kUpdateApplication:
    case admin::Request::kAddRoute:
    case admin::Request::kRemoveRoute:
      return AnswerIfOk(ChangeWithConcerns(request), responder);
    case admin::Request::kCall:
      return calls_.Call(request.call(), responder);
    case admin::Request::kPeekResult:
      calls_.PeekResult(request.peek_result(), responder);
      return absl::OkStatus();
    case admin::Request::kSetSchema:
      return schemas_.Set(request.set_schema(), responder);
    case admin::Request::kCheckSchema:
      return schemas_.Check(request.check_schema(), responder);
    case admin::Request::kRemoveApplication:
      return states_.RemoveApplication(request.remove_application().name(), responder);
    case admin::Request::kSchema:
    case admin::Request::kAddNode:
    case admin::Request::kRemoveNode:
    case admin::Request::kLink:
    case admin::Request::kListRoutes:
    case admin::Request::kExplain:
      return AnswerIfOk(network_.Ask(request), responder);
    case admin::Request::kSubscribe:
      return AnswerIfOk(Subscribe(request.subscribe(), account), responder);
    case admin::Request::kListStates:
      return states_.List(request.list_states(), responder);
    case admin::Request::kDropState:
      return states_.Drop(request.drop_state(), requester.account(), responder);
    case admin::Request::kListEndedSagas:
      return sagas_.ListEnded(request.list_ended_sagas(), responder);
    case admin::Request::kChangeSagas:
      return sagas_.Change(request.change_sagas(), requester.account(), responder);
    case admin::Request::kListRuns:
      return runs_.List(request.list_runs(), responder);
    case admin::Request::kShowRun:
      return runs_.Show(request.show_run(), callers, requester, responder);
    case admin::Request::kChangeRuns:
      return run_changes_.Change(request.change_runs(), requester.account(), responder);
    case admin::Request::kPause:
      SetPaused(request.pause().application(), request.pause().paused());
      responder.Answer({});
      return absl::OkStatus();
    case admin::Request::kPeek:
      if (!request.peek().has_id()) return scanner_.Peek(request.peek(), responder);
      messages_.Peek(request.peek(), responder);
      return absl::OkStatus();
    case admin::Request::kPurge:
      return scanner_.Purge(request.purge(), responder);
    case admin::Request::kListDead:
      return dead_letters_.Ask(request.list_dead(), kList, responder);
    case admin::Request::kRetryDead:
      return dead_letters_.Ask(request.retry_dead(), kRetry, responder);
    case admin::Request::kDropDead:
      return dead_letters_.Ask(request.drop_dead(), kDrop, responder);
    case admin::Request::kSummarizeDead:
      return dead_letters_.Ask(request.summarize_dead(), kSummarize, responder);
    case admin::Request::kEditDead:
      return dead_letters_.Edit(request.edit_dead(), requester.account(), responder);
    case admin::Request::kTrace:
      messages_.Trace(request.trace(), callers, responder);
      return absl::OkStatus();
    case admin::Request::kCancel:
      messages_.Cancel(request.cancel(), "", callers, responder);
      return absl::OkStatus();
    case admin::Request::kCancelCopy:
      if (request.cancel_copy().application().empty())
        return absl::InvalidArgumentError("name the queue whose copy to cancel");
      messages_.Cancel(request.cancel_copy().id(), request.cancel_copy().application(), callers, responder);
      return absl::OkStatus();
    case admin::Request::kFind:
      return scanner_.Find(request.find(), responder);
    case admin::Request::kAddSchedule:
    case admin::Request::kChangeSchedule:
    case admin::Request::kListSchedules:
      return schedules_.Ask(request, account, responder);
    case admin::Request::kListPartitions:
    case admin::Request::kMovePartition:
    case admin::Request::kBalancePartitions:
      return AnswerIfOk(partitions_.Ask(request), responder);
    case admin::Request::kBackup:
      return backups_.Ask(request.backup(), responder);
    default:
      break;
  }
  return absl::UnimplementedError("this broker does not know the request; it may be an older release");
}

absl::StatusOr<admin::Response> AdminService::ChangeWithConcerns(const admin::Request& request) {
  admin::Response response;
  for (std::string& concern : checks_.Concerns(request)) response.add_concerns(std::move(concern));
  if (request.stop_at_concerns() && !response.concerns().empty()) return response;
  const bool is_route = request.has_add_route() || request.has_remove_route();
  absl::Status changed = is_route ? network_.Ask(request).status() : ChangeApplication(request, response);
  if (!changed.ok()) return changed;
  return response;
}

absl::Status AdminService::ChangeApplication(const admin::Request& request, admin::Response& response) {
  const bool is_update = request.has_update_application();
  const admin::ApplicationSettings& settings =
      is_update ? request.update_application().settings() : request.add_application();
  if (const Application* existing = deps_.applications.Find(settings.name()))
    *response.mutable_previous_settings() = existing->settings();
  return is_update ? deps_.applications.Update(request.update_application())
                   : deps_.applications.Add(settings);
}

absl::Status AdminService::Subscribe(const admin::SubscriptionChange& change, const std::string& account) {
  if (absl::Status valid = wire::CheckName("application", change.application()); !valid.ok()) return valid;
  const auto application = change.remove() ? deps_.applications.Get(change.application())
                                           : deps_.applications.Open(change.application());
  return application.ok() ? (*application)->ChangeSubscription(change, account) : application.status();
}

admin::Response AdminService::Status(const admin::GetStatus& request) {
  admin::Response response;
  admin::NodeStatus& status = *response.mutable_status();
  status.set_node(deps_.settings.node);
  status.set_version(WAYBILL_VERSION);
  status.set_uptime_ms(deps_.now.steady - started_);
  status.set_connections(static_cast<uint32_t>(deps_.sessions.connected()));
  status.set_disk(deps_.disk.level());
  if (const std::optional<uint64_t> free = deps_.disk.free_bytes()) status.set_disk_free_bytes(*free);
  *status.mutable_drops() = deps_.drops;
  *status.mutable_schedules() = deps_.schedules.Totals();
  status.set_result_bytes(deps_.results.bytes());
  deps_.reply_writers.Describe(status);
  status.set_watches(static_cast<uint32_t>(deps_.watches.size()));
  for (std::string& alarm : deps_.alarms.Summary()) status.add_alarms(std::move(alarm));
  for (const auto& [name, application] : deps_.applications.all()) {
    admin::ApplicationStatus& described = *status.add_applications() = application.Describe();
    if (request.method_stats()) application.DescribeMethods(described);
    described.set_revision(RevisionOf(application.settings()));
    endpoint_problems_.AddTo(described);
  }
  if (replication_) DescribeReplication(*replication_, *status.mutable_replication());
  status.set_now_ms(deps_.now.wall);
  deps_.router.AddWarnings(status);
  network_.Describe(status);
  DescribePartitions(deps_.partitions, request, status);
  return response;
}

}  // namespace waybill::core
