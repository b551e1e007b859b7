#include "broker/core/admin/admin_desk.h"

#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// For requests that are over at once.
absl::Status AnswerIfOk(const absl::Status& status, const Asker& asker) {
  if (status.ok()) asker.Answer({});
  return status;
}

absl::Status AnswerIfOk(absl::StatusOr<admin::Response> response, const Asker& asker) {
  if (!response.ok()) return response.status();
  asker.Answer(*std::move(response));
  return absl::OkStatus();
}

}  // namespace

void AdminDesk::Ask(const wire::Question& question, const Asker& asker) {
  const admin::Request& request = question.request();
  if (!request.node().empty() && request.node() != commons_.settings.node)
    return parts_.relay.Ask(question, asker);
  const Callers callers{{question.callers().begin(), question.callers().end()}};
  if (const absl::Status begun = Begin(request, callers, asker); !begun.ok()) asker.Fail(begun);
}

absl::Status AdminDesk::Begin(const admin::Request& request, const Callers& callers, const Asker& asker) {
  using enum Tracer::DeadAction;
  switch (request.kind_case()) {
    case admin::Request::kStatus:
      asker.Answer(Status());
      return absl::OkStatus();
    case admin::Request::kAddApplication:
      return AnswerIfOk(directory_.Add(request.add_application()), asker);
    case admin::Request::kRemoveApplication:
      return states_.RemoveApplication(request.remove_application().name(), asker);
    case admin::Request::kSchema:
    case admin::Request::kAddNode:
    case admin::Request::kRemoveNode:
    case admin::Request::kLink:
    case admin::Request::kAddRoute:
    case admin::Request::kRemoveRoute:
    case admin::Request::kListRoutes:
    case admin::Request::kExplain:
      return AnswerIfOk(network_.Ask(request), asker);
    case admin::Request::kSubscribe:
      return AnswerIfOk(Subscribe(request.subscribe()), asker);
    case admin::Request::kListStates:
      return states_.List(request.list_states(), asker);
    case admin::Request::kDropState:
      return states_.Drop(request.drop_state(), asker);
    case admin::Request::kPause:
      return AnswerIfOk(Pause(request.pause()), asker);
    case admin::Request::kPeek:
      return browser_.Peek(request.peek(), asker);
    case admin::Request::kPurge:
      return browser_.Purge(request.purge(), asker);
    case admin::Request::kListDead:
      return OnDeadLetters(request.list_dead(), kList, asker);
    case admin::Request::kRetryDead:
      return OnDeadLetters(request.retry_dead(), kRetry, asker);
    case admin::Request::kDropDead:
      return OnDeadLetters(request.drop_dead(), kDrop, asker);
    case admin::Request::kTrace:
      tracer_.Trace(request.trace(), callers, asker);
      return absl::OkStatus();
    case admin::Request::kCancel:
      Cancel(request.cancel(), callers, asker);
      return absl::OkStatus();
    case admin::Request::kFind:
      return browser_.Find(request.find(), asker);
    case admin::Request::kBackup:
      return backups_.Ask(request.backup(), asker);
    case admin::Request::kCancelCopy:
    case admin::Request::KIND_NOT_SET:
      break;
  }
  return absl::UnimplementedError("this broker does not know the request; it may be an older release");
}

absl::Status AdminDesk::OnDeadLetters(const admin::Selection& selection, Tracer::DeadAction action,
                                      const Asker& asker) {
  if (selection.has_id()) {
    tracer_.OnDeadLetter(selection, action, asker);
    return absl::OkStatus();
  }
  if (action == Tracer::DeadAction::kList) return browser_.ListDead(selection, asker);
  return action == Tracer::DeadAction::kRetry ? browser_.RetryDead(selection, asker)
                                              : browser_.DropDead(selection, asker);
}

absl::Status AdminDesk::Subscribe(const admin::SubscriptionChange& change) {
  if (absl::Status valid = wire::CheckName("application", change.application()); !valid.ok()) return valid;
  const auto application =
      change.remove() ? directory_.Get(change.application()) : directory_.Open(change.application());
  return application.ok() ? (*application)->ChangeSubscription(change.pattern(), change.remove())
                          : application.status();
}

absl::Status AdminDesk::Pause(const admin::Pause& pause) {
  const absl::StatusOr<Queue*> queue = queues_.Get(pause.application());
  if (queue.ok()) (*queue)->SetPaused(pause.paused());
  return queue.status();
}

void AdminDesk::Cancel(const wire::Id& id, const Callers& callers, const Asker& asker) {
  tracer_.Cancel(id, callers, [asker](const absl::Status& status) {
    if (!status.ok()) return asker.Fail(status);
    admin::Response response;
    response.set_affected(1);
    asker.Answer(std::move(response));
  });
}

admin::Response AdminDesk::Status() {
  admin::Response response;
  admin::NodeStatus& status = *response.mutable_status();
  status.set_node(commons_.settings.node);
  status.set_version(WAYBILL_VERSION);
  status.set_uptime_ms(commons_.now.steady - started_);
  status.set_connections(static_cast<uint32_t>(parts_.connections()));
  status.set_disk(commons_.disk);
  if (commons_.disk_free) status.set_disk_free_bytes(*commons_.disk_free);
  for (const auto& [name, application] : directory_.all())
    *status.add_applications() = application.Describe();
  network_.Describe(status);
  return response;
}

}  // namespace waybill::core
