// How a connection becomes an instance of an Application, and what follows when its releases change.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/application/application.h"
#include "broker/core/application/retry_policy.h"
#include "broker/core/schema/schema_types.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

absl::Status CheckSchemaSize(const wire::Schema& schema) {
  if (schema.ByteSizeLong() <= wire::kMaxSchemaBytes) return CheckHostedServiceCount(schema);
  return absl::InvalidArgumentError(
      absl::StrCat("the services' schema is over the limit of ", wire::kMaxSchemaBytes, " bytes"));
}

absl::Status CheckWorkflowOffer(const wire::Offer& offer, const wire::Offer::Method& handler) {
  if (handler.workflow()) return wire::CheckMethodName(RunMethod(handler.name()));
  const auto is_its_workflow = [&](const wire::Offer::Method& other) {
    return other.workflow() && other.name() == handler.signal_of();
  };
  if (handler.signal_of().empty() || std::ranges::any_of(offer.methods(), is_its_workflow))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the signal ", wire::Quoted(handler.name()), " belongs to no workflow of the offer"));
}

absl::Status CheckOffer(const wire::Offer& offer) {
  absl::Status status = RetryPolicy::Check(offer.retry());
  for (const wire::Offer::Method& handler : offer.methods()) {
    status.Update(wire::CheckMethodName(handler.name()));
    status.Update(RetryPolicy::Check(handler.retry()));
    status.Update(CheckWorkflowOffer(offer, handler));
  }
  status.Update(CheckSchemaSize(offer.schema()));
  return status;
}

}  // namespace

absl::Status Application::OnOffer(ConnectionId connection, const wire::Offer& offer,
                                  const wire::Credit& credit, const std::string& account,
                                  const AdminResponder& responder) {
  absl::Status valid = CheckOffer(offer);
  valid.Update(subscriptions_.Check(offer.subscriptions()));
  if (!valid.ok()) return valid;
  const bool was_waiting = gate_.Cancel(connection);
  Instance& instance = context_.instances.Offer(connection, offer);
  instance.credit = credit;
  if (offer.withdrawn()) {
    responder.Answer({});
  } else {
    instance.release = rollout_.ReleaseOf(offer, account);
    const auto on_decided = [this, connection, responder](const absl::Status& verdict,
                                                          const std::vector<std::string>& /*reasons*/) {
      if (verdict.ok()) Activate(*context_.instances.Find(connection));
      responder.Finish(verdict);
    };
    // A client gives no number to an offer that it repeats by itself.
    gate_.Check(instance.release, {.connection = connection,
                                   .is_reconnecting = responder.number() == 0 && !was_waiting,
                                   .on_decided = on_decided,
                                   .on_cancelled = [responder] { responder.Answer({}); }});
  }
  if (!instance.active) OnInstancesChanged();
  return absl::OkStatus();
}

void Application::Activate(Instance& instance) {
  instance.active = true;
  queue_.SetOnePerKey(instance.router_batch == 0);
  if (!record_.had_instance()) {
    record_.set_had_instance(true);
    Save();
    observer_.OnApplicationChanged(*this);
  }
  OnInstancesChanged();
  workflows_.control().OnInstanceConnected();
  if (const admin::SchemaVersion* version = schema_.VersionOf(*instance.release))
    instance.schema_version = version->number();
}

void Application::OnInstancesChanged() {
  const size_t active = instances().CountActive();
  if (active > 0 && active < active_instances_) context_.instance_left_at = context_.deps.now.steady;
  active_instances_ = active;
  if (active <= 1) deps_.network.OnProfileChanged();
  Schedule();
  if (!rollout_.FindConnected()) return;
  if (schema_.Update()) Save();
  if (workflows_.UpdateMethods()) {
    Save();
    ApplyQueueRules();
  }
  UpdateRollout();
}

void Application::ApplyQueueRules() {
  Queue::Rules rules{.dead_letter_holds_key = settings().hold_key_on_dead_letter(),
                     .faults = settings().faults(),
                     .limited_methods = context_.limiter.LimitedMethods()};
  for (const auto& [method, workflow] : record_.workflows()) rules.workflow_methods.insert(method);
  queue_.SetRules(std::move(rules));
}

void Application::UpdateRollout() {
  if (!rollout_.Update()) return;
  Save();
  subscriptions_.Update(settings());
  observer_.OnApplicationChanged(*this);
}

// A reload cannot be refused for one application, so an incompatible schema in the file is only warned of.
void Application::ApplyFileSchema(const wire::Schema* schema) {
  const bool had_one = std::exchange(has_file_schema_, schema != nullptr);
  if (schema == nullptr && !had_one) return;
  if (schema == nullptr && record_.has_added_schema()) schema = &record_.added_schema();
  const Release* given = schema_.given();
  if (schema != nullptr && given != nullptr &&
      given->schema->SerializeAsString() == schema->SerializeAsString())
    return;
  const std::shared_ptr<const Release> release =
      schema == nullptr ? nullptr : ApplicationSchema::AsRelease(*schema);
  if (release) gate_.Check(release, {.may_be_refused = false, .on_decided = [](const auto&...) {}});
  if (schema_.SetGiven(release)) Save();
}

absl::Status Application::SetSchema(const admin::SchemaChange& change, const AdminResponder& responder) {
  if (has_file_schema_) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(),
                     "\" has its schema from `proto` in the configuration file; change it there"));
  }
  if (!change.has_schema()) {
    if (!record_.has_added_schema())
      return absl::NotFoundError(absl::StrCat("no schema was added to application \"", name(), "\""));
    record_.clear_added_schema();
    schema_.SetGiven(nullptr);
    Save();
    responder.Answer({});
    return absl::OkStatus();
  }
  const std::shared_ptr<const Release> release = ApplicationSchema::AsRelease(change.schema());
  const auto on_decided = [this, release, responder](const absl::Status& verdict,
                                                     const std::vector<std::string>& reasons) {
    if (!verdict.ok()) return responder.Fail(verdict);
    *record_.mutable_added_schema() = *release->schema;
    if (!has_file_schema_) schema_.SetGiven(release);
    Save();
    observer_.OnApplicationChanged(*this);
    admin::Response response;
    response.mutable_warnings()->Assign(reasons.begin(), reasons.end());
    responder.Answer(std::move(response));
  };
  gate_.Check(release, {.on_decided = on_decided});
  return absl::OkStatus();
}

absl::Status Application::CheckGivenSchema(const wire::Schema& schema) {
  absl::Status status = CheckSchemaSize(schema);
  if (status.ok()) status = SchemaTypes::Parse(schema).status();
  for (const wire::HostedService& hosted : schema.services())
    status.Update(wire::CheckServiceName(hosted.name()));
  return status;
}

}  // namespace waybill::core
