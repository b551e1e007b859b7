#include "broker/core/application/application.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/deeds.h"
#include "broker/core/application/terms.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

using records::Kind;

constexpr int kMaxSubscriptions = 1000;

absl::Status TooManySubscriptions() {
  return absl::ResourceExhaustedError(
      absl::StrCat("an application has at most ", kMaxSubscriptions, " subscriptions"));
}

absl::Status CheckOffer(const wire::Offer& offer) {
  absl::Status status = RetryPolicy::Check(offer.retry());
  for (const wire::Offer::Method& method : offer.methods()) {
    status.Update(wire::CheckMethodName(method.name()));
    status.Update(RetryPolicy::Check(method.retry()));
  }
  for (const wire::Subscription& subscription : offer.subscriptions().all()) {
    status.Update(wire::CheckTopicPattern(subscription.pattern()));
  }
  if (offer.subscriptions().all_size() > kMaxSubscriptions) status.Update(TooManySubscriptions());
  if (offer.schema().ByteSizeLong() > wire::kMaxSchemaBytes) {
    status.Update(absl::InvalidArgumentError(
        absl::StrCat("the services' schema is over the limit of ", wire::kMaxSchemaBytes, " bytes")));
  }
  return status;
}

}  // namespace

Application::Application(const Services& services, const std::string& name, storage::Application record,
                         const records::SavedQueue& saved)
    : Task(services.commons.agenda),
      services_(services),
      commons_(services.commons),
      record_(std::move(record)),
      queue_(commons_, *this, services.endings, name, saved),
      direct_(place_, services.calls, *this) {
  Apply();
}

admin::ApplicationStatus::Origin Application::origin() const {
  if (from_file_) return admin::ApplicationStatus::FILE;
  return record_.has_settings() ? admin::ApplicationStatus::ADDED : admin::ApplicationStatus::FIRST_USE;
}

admin::ApplicationStatus Application::Describe() const {
  admin::ApplicationStatus status;
  *status.mutable_settings() = settings();
  status.set_origin(origin());
  status.set_paused(queue_.record().paused());
  status.set_instances(static_cast<uint32_t>(instances().CountActive()));
  status.set_messages(queue_.messages());
  status.set_bytes(queue_.bytes());
  status.set_running(instances().CountHeld());
  status.set_delayed(queue_.delayed());
  status.set_dead(queue_.record().dead());
  status.set_handled(queue_.record().handled());
  status.set_oldest_at_ms(queue_.oldest_at());
  status.set_accepted(queue_.pushed());
  status.set_retried(place_.retried);
  status.set_direct_calls(direct_calls_);
  instances().Describe(status);
  *status.mutable_services() = record_.services();
  for (wire::Subscription& subscription : Subscriptions())
    *status.add_subscriptions() = std::move(subscription);
  return status;
}

std::vector<wire::Subscription> Application::Subscriptions() const {
  std::vector<wire::Subscription> all(record_.declared().begin(), record_.declared().end());
  for (const auto* patterns : {&settings().subscribe(), &record_.subscribed()}) {
    for (const std::string& pattern : *patterns) all.emplace_back().set_pattern(pattern);
  }
  return all;
}

absl::Status Application::ChangeSubscription(const std::string& pattern, bool remove) {
  if (absl::Status valid = wire::CheckTopicPattern(pattern); !valid.ok()) return valid;
  auto& patterns = *record_.mutable_subscribed();
  const auto found = std::ranges::find(patterns, pattern);
  if (remove && found == patterns.end()) {
    return absl::NotFoundError(absl::StrCat("application \"", name(), "\" has no subscription ",
                                            wire::Quoted(pattern),
                                            ", but for any in its settings or its code"));
  }
  if (remove) {
    patterns.erase(found);
  } else if (found == patterns.end()) {
    if (patterns.size() >= kMaxSubscriptions) return TooManySubscriptions();
    patterns.Add(std::string(pattern));
  }
  Save();
  return absl::OkStatus();
}

void Application::SetFileSettings(const admin::ApplicationSettings* settings) {
  from_file_ = settings == nullptr ? std::nullopt : std::optional(*settings);
  Apply();
}

void Application::SetAddedSettings(const admin::ApplicationSettings& settings) {
  *record_.mutable_settings() = settings;
  Save();
  Apply();
}

void Application::Apply() {
  place_.settings = from_file_.value_or(record_.settings());
  place_.settings.set_name(name());
  queue_.rules().dead_letter_holds_key = settings().hold_key_on_dead_letter();
  queue_.rules().faults = settings().faults();
  services_.network.OnApplicationsChanged();
}

void Application::Save() {
  commons_.effects.Put(records::Prefix(Kind::kApplication, name()), record_);
  services_.network.OnApplicationsChanged();
}

void Application::Seal() {
  if (place_.states.stateful() && !record_.stateful()) {
    record_.set_stateful(true);
    Save();
  }
  queue_.Seal();
}

absl::Status Application::Dissolve() {
  if (from_file_) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in the configuration file; remove it there"));
  }
  if (!instances().empty() || !direct_.empty() || queue_.messages() > 0 || queue_.record().dead() > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in use, with ", instances().CountActive(),
                     " instances, ", queue_.messages(), " messages and ", queue_.record().dead(),
                     " dead letters; stop, purge and drop them first"));
  }
  queue_.Dissolve();
  commons_.effects.Erase(records::Prefix(Kind::kApplication, name()));
  services_.network.PublishSchema(name(), "");
  services_.network.OnApplicationsChanged();
  return absl::OkStatus();
}

absl::Status Application::CheckRoom(size_t payload_bytes) const {
  const auto full = [&](uint64_t limit, const char* unit) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the queue of application \"", name(), "\" is at its limit of ", limit, unit));
  };
  const uint64_t max_messages = settings().max_messages();
  const uint64_t max_bytes = settings().max_bytes();
  if (max_messages != 0 && queue_.messages() >= max_messages) return full(max_messages, " messages");
  // An empty queue takes a message of any size: a link or an outbox would offer it again for ever.
  if (max_bytes != 0 && queue_.messages() > 0 && queue_.bytes() + payload_bytes > max_bytes)
    return full(max_bytes, " bytes");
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
  // A message that a router has moved has a trail, and is no longer the broker's word.
  const bool is_own = source == name() || (source == wire::kBrokerName && message.trail().empty());
  if (is_own && node == commons_.settings.node) return absl::OkStatus();
  if (!message.topic().empty() && std::ranges::any_of(Subscriptions(), takes_event)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the `callers` of application \"", name(), "\" leave out ", source, "@", node));
}

void Application::Call(const CallKey& caller, wire::Message&& message) {
  ++direct_calls_;
  direct_.Call(caller, std::move(message));
}

void Application::Introduce(ConnectionId connection, std::string description, Millis since) {
  Instance& instance = *place_.instances.Find(connection);
  instance.description = std::move(description);
  instance.since = since;
}

absl::Status Application::OnOffer(ConnectionId connection, const wire::Offer& offer,
                                  const wire::Credit& credit) {
  if (absl::Status valid = CheckOffer(offer); !valid.ok()) return valid;
  place_.instances.Offer(connection, offer).credit = credit;
  if (!offer.withdrawn()) Register(offer);
  if (instances().CountActive() <= 1) services_.network.OnApplicationsChanged();
  Stir();
  return absl::OkStatus();
}

// The instance that started last speaks for the application, as it should in a rolling deploy.
void Application::Register(const wire::Offer& offer) {
  queue_.SetOnePerKey(offer.router_batch() == 0);
  const std::string before = record_.SerializeAsString();
  if (offer.has_subscriptions()) *record_.mutable_declared() = offer.subscriptions().all();
  if (offer.has_schema()) {
    *record_.mutable_services() = offer.schema().services();
    services_.network.PublishSchema(name(), offer.schema().SerializeAsString());
  }
  if (record_.SerializeAsString() != before) Save();
}

void Application::OnCredit(ConnectionId connection, const wire::Credit& credit) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return;
  if (credit.round() != instance->credit.round()) queued_.TakeBack(*instance, credit.started());
  instance->credit = credit;
  Stir();
}

void Application::OnOutcome(ConnectionId connection, wire::Outcome& outcome, Callers callers) {
  Tame(outcome, commons_.settings.max_message_bytes);
  if (outcome.cancels().empty()) return static_cast<void>(Settle(connection, outcome));
  // What it cancels must be found first, for all to commit together.
  commons_.effects.pending_bytes += outcome.ByteSizeLong();
  auto waiting = std::make_shared<wire::Outcome>(std::move(outcome));
  services_.cancel({waiting->cancels().begin(), waiting->cancels().end()}, std::move(callers),
                   [this, alive = lifetime(), connection, waiting] {
                     return !alive.expired() && Settle(connection, *waiting);
                   });
}

bool Application::Settle(ConnectionId connection, wire::Outcome& outcome) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return false;
  if (outcome.has_state()) SealLater();
  return direct_.Holds(*instance, outcome.token()) ? direct_.OnOutcome(outcome)
                                                   : queued_.OnOutcome(*instance, outcome);
}

void Application::OnClosed(ConnectionId connection, Parting parting) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return;
  instance->active = false;
  direct_.OnInstanceGone(*instance);
  parting == Parting::kOrderly ? queued_.TakeBack(*instance, 0) : queued_.OnInstanceDied(*instance);
  place_.instances.Remove(connection);
  if (instances().CountActive() == 0) services_.network.OnApplicationsChanged();
  Stir();
}

void Application::Step(Wake& wake) {
  queued_.Dispatch(wake);
  direct_.ResumeFreed();
  place_.states.Flush();
  Queue::Demand demand = Queue::Demand::kNone;
  if (instances().AnyActive() != nullptr) {
    demand = instances().AnyTakesMore() ? Queue::Demand::kStarving : Queue::Demand::kSteady;
  }
  queue_.Step(demand, wake);
}

}  // namespace waybill::core
