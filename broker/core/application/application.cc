#include "broker/core/application/application.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/outcome_effects.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue_counters.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/queue/queue_loader.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/acknowledgement.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

template <typename Map>
typename Map::mapped_type SavedOrNew(const Map& saved, const std::string& name) {
  const auto found = saved.find(name);
  return found == saved.end() ? typename Map::mapped_type() : found->second;
}

}  // namespace

Application::Application(const Deps& deps, Observer& observer, const std::string& name,
                         const records::StartupState& saved)
    : QueueOwner(deps.scheduler),
      deps_(deps),
      observer_(observer),
      record_(SavedOrNew(saved.applications, name)),
      queue_(deps.queues, *this, QueueId::ForApplication(name), SavedOrNew(saved.queues, name)) {
  if (const auto found = saved.queues.find(QueueId::ForOverflow(name).name); found != saved.queues.end()) {
    overflow_ = std::make_unique<Queue>(deps.queues, *this, QueueId::ForOverflow(name), found->second);
    overflow_->SetOnePerKey(false);
  }
  ApplySettings();
}

admin::ApplicationStatus::Origin Application::origin() const {
  if (from_file_) return admin::ApplicationStatus::FILE;
  return record_.has_settings() ? admin::ApplicationStatus::ADDED : admin::ApplicationStatus::FIRST_USE;
}

// A store of release 0.1 does not say whether an instance has run.
bool Application::is_claimed() const {
  return record_.had_instance() || origin() != admin::ApplicationStatus::FIRST_USE ||
         !record_.services().empty() || !subscriptions().empty() || queue_.counters().record().handled() > 0;
}

admin::ApplicationStatus Application::Describe() const {
  const QueueCounters& counters = queue_.counters();
  admin::ApplicationStatus status;
  *status.mutable_settings() = settings();
  status.set_origin(origin());
  status.set_paused(queue_.is_paused());
  status.set_instances(static_cast<uint32_t>(instances().CountActive()));
  status.set_messages(counters.messages());
  status.set_bytes(counters.bytes());
  status.set_running(instances().CountHeld());
  status.set_delayed(counters.delayed());
  status.set_dead(counters.record().dead());
  status.set_unseen(counters.record().unseen());
  status.set_handled(counters.record().handled());
  status.set_oldest_at_ms(counters.OldestAt(deps_.queues.now.wall));
  status.set_accepted(counters.pushed());
  status.set_retried(context_.retried);
  status.set_direct_calls(direct_calls_);
  direct_.DescribeStreams(status);
  status.set_dropped(dropped_events_);
  status.set_dead_lettered(counters.dead_lettered());
  status.set_lost_instances(context_.recorder.lost_instances());
  status.set_tenants(queue_.fifos().tenants());
  status.set_throttled(context_.throttled);
  if (counters.messages() > counters.delayed() + status.running() && status.instances() > 0) {
    const Entry* ready = queue_.entries().NextReady(0);
    status.set_limited_by(
        queued_.LimitReason(ready != nullptr ? ready->envelope() : wire::Message::default_instance()));
  }
  instances().Describe(status);
  workflows_.Describe(status);
  schema_.AddWarnings(status);
  if (std::string held = queued_.HoldWarning(); !held.empty()) status.add_warnings(std::move(held));
  rollout_.AddWarnings(status);
  *status.mutable_services() = record_.services();
  status.mutable_subscriptions()->Assign(subscriptions().begin(), subscriptions().end());
  return status;
}

void Application::DescribeWait(const Queue& queue, admin::MessageReport& report) const {
  if (&queue != &queue_) {
    report.set_state(admin::MessageReport::QUEUED);
    return report.set_waiting_for(absl::StrCat("room in the queue of \"", name(), "\""));
  }
  const bool served = instances().AnyActive() != nullptr;
  report.set_state(served ? admin::MessageReport::QUEUED : admin::MessageReport::NO_INSTANCE);
  if (served) report.set_waiting_for(queued_.WaitReason(report.message()));
}

absl::Status Application::ChangeSubscription(const admin::SubscriptionChange& change,
                                             const std::string& account) {
  if (absl::Status changed = subscriptions_.Change(change, account); !changed.ok()) return changed;
  Save();
  ApplySettings();
  return absl::OkStatus();
}

void Application::SetFileSettings(const admin::ApplicationSettings* settings) {
  from_file_ = settings == nullptr ? std::nullopt : std::optional(*settings);
  if (from_file_) from_file_->clear_schema();
  ApplySettings();
  ApplyFileSchema(settings != nullptr && settings->has_schema() ? &settings->schema() : nullptr);
}

void Application::SetAddedSettings(const admin::ApplicationSettings& settings) {
  *record_.mutable_settings() = settings;
  Save();
  ApplySettings();
}

void Application::ApplyLimits() {
  Limiter& limiter = context_.limiter;
  limiter.Configure(settings());
  context_.instances.ForEachHeld(
      [&](const DeliveryBatch& batch) { limiter.CountRunning(batch[0]->envelope()); });
  direct_.CountRunning();
  context_.instances.SetMayBuffer(!limiter.has_rates());
  queue_.fifos().WakeAll();
}

void Application::ApplySettings() {
  context_.settings = from_file_.value_or(record_.settings());
  context_.settings.set_name(name());
  ApplyLimits();
  ApplyQueueRules();
  if (overflow_) overflow_->SetRules({.faults = settings().faults()});
  if (rollout_.Update()) Save();
  subscriptions_.Update(settings());
  observer_.OnApplicationChanged(*this);
  Schedule();
}

void Application::Save() {
  deps_.queues.effects.Put(records::Prefix(records::Kind::kApplication, name()), record_);
}

void Application::PrepareCommit() {
  if (context_.states.stateful() && !record_.stateful()) {
    record_.set_stateful(true);
    deps_.network.OnProfileChanged();
    Save();
  }
  queue_.PrepareCommit();
  if (overflow_) overflow_->PrepareCommit();
}

absl::Status Application::EraseRecords() {
  if (from_file_) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in the configuration file; remove it there"));
  }
  if (!instances().empty() || !direct_.empty() || !queue_.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in use, with ", instances().CountActive(),
                     " instances, ", queue_.counters().messages(), " messages and ",
                     queue_.counters().record().dead(), " dead letters; stop, purge and drop them first"));
  }
  if (overflow_ && !overflow_->empty())
    return absl::FailedPreconditionError(
        absl::StrCat("the queue \"", overflow_->name(), "\" still holds events or dead letters"));
  queue_.EraseRecords();
  if (overflow_) overflow_->EraseRecords();
  deps_.queues.effects.Erase(records::Prefix(records::Kind::kApplication, name()));
  deps_.network.PublishSchema(name(), "");
  deps_.network.SetQueueFull(QueueId::ForOverflow(name()).name, false);
  return absl::OkStatus();
}

absl::Status Application::CheckRoom(size_t payload_bytes) const {
  const auto full = [&](uint64_t limit, const char* unit) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the queue of application \"", name(), "\" is at its limit of ", limit, unit));
  };
  const QueueCounters& counters = queue_.counters();
  const uint64_t max_messages = settings().max_messages();
  const uint64_t max_bytes = settings().max_bytes();
  // If open runs could fill the queue, the signals that they wait for would be refused.
  const uint64_t messages =
      counters.messages() - std::min(counters.messages(), counters.record().run_messages());
  const uint64_t bytes = counters.bytes() - std::min(counters.bytes(), counters.record().run_bytes());
  if (max_messages != 0 && messages >= max_messages) return full(max_messages, " messages");
  // An empty queue takes a message of any size: a link or an outbox would offer it again for ever.
  if (max_bytes != 0 && messages > 0 && bytes + payload_bytes > max_bytes) return full(max_bytes, " bytes");
  return absl::OkStatus();
}

absl::Status Application::CheckCaller(const wire::Message& message) const {
  const std::string& source = message.source();
  const std::string& node = message.id().node();
  const auto matches = [&](const std::string& pattern) {
    return wire::AddressMatches(pattern, source, node);
  };
  const auto takes_event = [&](const wire::Subscription& subscription) {
    return wire::TopicMatches(subscription.pattern(), message.topic());
  };
  if (settings().callers().empty() || std::ranges::any_of(settings().callers(), matches))
    return absl::OkStatus();
  // A message that a router has moved has a trail, and no longer counts as the broker's own.
  const bool is_own = source == name() || (source == wire::kBrokerName && message.trail().empty());
  if ((is_own && node == deps_.queues.settings.node) || IsForRun(message)) return absl::OkStatus();
  // Its own calls and their continuations follow their keys from any of its nodes.
  if (queue_.gate() != nullptr && (source == name() || message.has_request_status()) &&
      std::ranges::count(settings().nodes(), node) > 0)
    return absl::OkStatus();
  if (!message.topic().empty() && std::ranges::any_of(subscriptions(), takes_event)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the `callers` of application \"", name(), "\" leave out ", source, "@", node));
}

void Application::Call(const CallKey& caller, wire::Message&& message) {
  ++direct_calls_;
  direct_.Call(caller, std::move(message));
}

bool Application::DropsEvent(size_t payload_bytes) {
  if (!drops_overflow() || CheckRoom(payload_bytes).ok()) return false;
  ++dropped_events_;
  deps_.drops.set_overflow_events(deps_.drops.overflow_events() + 1);
  return true;
}

void Application::PushRemoteEvent(records::QueuedMessage&& event) {
  if (overflow_bytes() == 0 && CheckRoom(event.content.payload().size()).ok())
    return queue_.Push(std::move(event));
  if (!overflow_) {
    overflow_ =
        std::make_unique<Queue>(deps_.queues, *this, QueueId::ForOverflow(name()), records::SavedQueue());
    overflow_->SetOnePerKey(false);
    overflow_->SetRules({.faults = settings().faults()});
  }
  overflow_->Push(std::move(event));
}

void Application::DrainOverflow(Wakeup& wakeup) {
  while (Entry* event = overflow_->Front()) {
    if (!CheckRoom(event->content.payload().size()).ok()) break;
    if (!deps_.queues.disk.AllowsRewrite(event->weight)) {
      wakeup.AtSteady(deps_.queues.now.steady + DiskBudget::kRetryInterval);
      break;
    }
    overflow_->CountStart(*event);
    queue_.Push(overflow_->Withdraw(*event));
  }
  overflow_->Step(CheckRoom(0).ok() ? QueueLoader::Demand::kSteady : QueueLoader::Demand::kNone, wakeup);
  // The memory for transient messages is shared, and may be far less than the quota.
  const Settings& limits = deps_.queues.settings;
  const uint64_t transient_bytes = overflow_->counters().bytes() - overflow_->counters().record().bytes();
  deps_.network.SetQueueFull(overflow_->name(), overflow_bytes() >= limits.transit_bytes ||
                                                    transient_bytes > limits.transient_bytes / 4);
}

void Application::SetDescription(ConnectionId connection, std::string description, Millis since) {
  Instance& instance = *context_.instances.Find(connection);
  instance.description = std::move(description);
  instance.since = since;
}

void Application::OnCredit(ConnectionId connection, const wire::Credit& credit) {
  Instance* instance = context_.instances.Find(connection);
  if (instance == nullptr) return;
  if (credit.round() != instance->credit.round()) queued_.TakeBack(*instance, credit.started());
  instance->credit = credit;
  Schedule();
}

void Application::OnAcknowledgements(ConnectionId connection,
                                     const google::protobuf::RepeatedField<uint64_t>& tokens) {
  wire::Outcome outcome;
  outcome.set_run_us(wire::kMaxAcknowledgedMicros / 2);
  for (const uint64_t token : tokens) {
    outcome.set_token(token);
    Commit(connection, outcome);
  }
}

void Application::OnOutcome(ConnectionId connection, wire::Outcome& outcome, CallerFilter callers) {
  Sanitize(outcome, deps_.queues.settings.max_message_bytes);
  if (!outcome.moves().empty() && CommitAfterRouteLookups(connection, outcome)) return;
  outcome.cancels().empty() ? void(Commit(connection, outcome))
                            : CommitWithCancels(connection, outcome, std::move(callers));
}

// For a router that moves a saga's request or undo. Returns false if it moves neither.
bool Application::CommitAfterRouteLookups(ConnectionId connection, wire::Outcome& outcome) {
  const DeliveryBatch* batch = context_.instances.FindDelivery(connection, outcome.token());
  if (batch == nullptr || std::ranges::none_of(*batch, UndoRecords::NeedsRoute, &Entry::envelope))
    return false;
  const auto envelopes = std::make_shared<std::deque<wire::Message>>();
  for (const Entry* entry : *batch) {
    if (UndoRecords::NeedsRoute(envelopes->emplace_back(entry->envelope())))
      deps_.dispatch.undo_records.LookUpRoute(envelopes, envelopes->back());
  }
  deps_.queues.effects.AfterReads(lifetime(), [this, connection, envelopes, outcome]() mutable {
    const DeliveryBatch* held = context_.instances.FindDelivery(connection, outcome.token());
    for (size_t i = 0; held != nullptr && i < held->size(); ++i)
      (*held)[i]->content =
          records::EncodedMessage(std::move((*envelopes)[i]), (*held)[i]->content.payload());
    Commit(connection, outcome);
  });
  return true;
}

// Finds the messages that the outcome cancels first, so that the outcome and the cancels are one commit.
void Application::CommitWithCancels(ConnectionId connection, wire::Outcome& outcome, CallerFilter callers) {
  deps_.queues.effects.pending_bytes += outcome.ByteSizeLong();
  auto waiting = std::make_shared<wire::Outcome>(std::move(outcome));
  deps_.locator.Locate({waiting->cancels().begin(), waiting->cancels().end()},
                       [this, alive = lifetime(), connection, waiting,
                        callers = std::move(callers)](MessageLocator::Found& copies) {
                         if (alive.expired() || !Commit(connection, *waiting)) return;
                         for (records::FoundMessage& found : copies) {
                           if (!IsWaiting(found) || !callers.Include(found.message.envelope().source()))
                             continue;
                           if (Queue* queue = deps_.queues.registry.Find(found.queue()))
                             queue->Remove(found, admin::MessageReport::CANCELLED);
                         }
                       });
}

bool Application::Commit(ConnectionId connection, wire::Outcome& outcome) {
  Instance* instance = context_.instances.Find(connection);
  if (instance == nullptr) return false;
  if (workflows_.ReadsFirst(*instance, outcome,
                            [this, connection](wire::Outcome& same) { Commit(connection, same); }))
    return false;
  if (outcome.has_state()) {
    outcome.mutable_state()->set_schema_version(instance->schema_version);
    SchedulePrepareCommit();
  }
  return direct_.Holds(*instance, outcome.token()) ? direct_.OnOutcome(*instance, outcome)
                                                   : queued_.OnOutcome(*instance, outcome);
}

void Application::ReportLost(ConnectionId connection, const absl::Status& why) {
  if (const Instance* instance = context_.instances.Find(connection))
    context_.recorder.OnInstanceLost(*instance, why);
}

void Application::OnClosed(ConnectionId connection, CloseKind kind) {
  Instance* instance = context_.instances.Find(connection);
  if (instance == nullptr) return;
  gate_.Cancel(connection);
  instance->active = false;
  direct_.OnInstanceGone(*instance);
  if (!instance->held.empty()) workflows_.OnInstanceGone();
  kind == CloseKind::kOrderly ? queued_.TakeBack(*instance, 0) : queued_.OnInstanceDied(*instance);
  context_.instances.Remove(connection);
  OnInstancesChanged();
}

// A handler that ran without its key's state would start afresh and overwrite it.
void Application::FailDamagedDeliveries() {
  for (const auto& [connection, token, is_journal] : context_.states.TakeDamaged()) {
    wire::Outcome outcome;
    outcome.set_token(token);
    outcome.set_verdict(wire::Outcome::UNDECODABLE);
    *outcome.mutable_error() =
        wire::Encode(absl::DataLossError("the broker's store has lost the state of the message's key; drop "
                                         "that state to go on without it"),
                     wire::DID_NOT_RUN);
    if (is_journal) {
      outcome.mutable_error()->set_message(
          "the broker's store has lost a part of the run's journal; terminate the run");
      outcome.mutable_turn();
    }
    Commit(connection, outcome);
  }
}

void Application::Step(Wakeup& wakeup) {
  if (deps_.queues.now.steady >= rollout_.next_update()) UpdateRollout();
  wakeup.AtSteady(rollout_.next_update());
  FailDamagedDeliveries();
  workflows_.control().Step(wakeup);
  if (overflow_) DrainOverflow(wakeup);
  if (!context_.direct_started_last) direct_.ResumeLimited(wakeup);
  queued_.Dispatch(wakeup);
  direct_.ResumeFreed();
  direct_.ResumeLimited(wakeup);
  context_.states.ReadNext();
  QueueLoader::Demand demand = QueueLoader::Demand::kNone;
  if (instances().AnyActive() != nullptr)
    demand = instances().AnyTakesMore() && !queued_.is_held_back() ? QueueLoader::Demand::kStarving
                                                                   : QueueLoader::Demand::kSteady;
  queue_.Step(demand, wakeup);
}

}  // namespace waybill::core
