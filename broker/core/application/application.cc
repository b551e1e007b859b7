#include "broker/core/application/application.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/terms.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

using records::Kind;

absl::Status CheckOffer(const wire::Offer& offer) {
  absl::Status status = RetryPolicy::Check(offer.retry());
  for (const wire::Offer::Method& method : offer.methods()) {
    status.Update(wire::CheckMethodName(method.name()));
    status.Update(RetryPolicy::Check(method.retry()));
  }
  if (offer.schema().ByteSizeLong() > wire::kMaxSchemaBytes) {
    status.Update(absl::InvalidArgumentError(
        absl::StrCat("the services' schema is over the limit of ", wire::kMaxSchemaBytes, " bytes")));
  }
  return status;
}

// Brings what a peer wrote within the limits, since it is stored and passed on.
void Tame(wire::Outcome& outcome, uint64_t max_reply_bytes) {
  if (const absl::Status fits = wire::CheckPayloadSize(outcome.reply().size(), max_reply_bytes); !fits.ok()) {
    outcome.set_verdict(wire::Outcome::FAIL);
    *outcome.mutable_error() = wire::Encode(fits, wire::RAN);
  } else if (outcome.verdict() != wire::Outcome::DONE) {
    *outcome.mutable_error() = wire::Encode(wire::Decode(outcome.error()), outcome.error().progress());
  }
}

}  // namespace

Application::Application(Commons& commons, Endings& endings, DirectCalls& calls, const std::string& name,
                         storage::Application record, const records::SavedQueue& saved)
    : Task(commons.agenda),
      commons_(commons),
      record_(std::move(record)),
      queue_(commons, *this, endings, name, saved),
      direct_(place_, calls, *this) {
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
  *status.mutable_services() = record_.services();
  return status;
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
}

void Application::Save() { commons_.effects.Put(records::Prefix(Kind::kApplication, name()), record_); }

absl::Status Application::Dissolve() {
  if (from_file_) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in the configuration file; remove it there"));
  }
  if (!instances().empty() || queue_.messages() > 0 || queue_.record().dead() > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("application \"", name(), "\" is in use, with ", instances().CountActive(),
                     " instances, ", queue_.messages(), " messages and ", queue_.record().dead(),
                     " dead letters; stop, purge and drop them first"));
  }
  queue_.Dissolve();
  commons_.effects.Erase(records::Prefix(Kind::kApplication, name()));
  commons_.effects.Erase(records::Prefix(Kind::kSchema, name()));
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
  if (max_bytes != 0 && queue_.bytes() + payload_bytes > max_bytes) return full(max_bytes, " bytes");
  return absl::OkStatus();
}

absl::Status Application::OnOffer(ConnectionId connection, const wire::Offer& offer,
                                  const wire::Credit& credit) {
  if (absl::Status valid = CheckOffer(offer); !valid.ok()) return valid;
  place_.instances.Offer(connection, offer).credit = credit;
  if (offer.has_schema()) Register(offer.schema());
  Stir();
  return absl::OkStatus();
}

// The instance that started last speaks for the application, as it should in a rolling deploy.
void Application::Register(const wire::Schema& schema) {
  std::string encoded = schema.SerializeAsString();
  if (std::exchange(schema_hash_, std::hash<std::string>()(encoded)) == schema_hash_) return;
  commons_.effects.writes[records::Prefix(Kind::kSchema, name())] = std::move(encoded);
  *record_.mutable_services() = schema.services();
  Save();
}

void Application::OnCredit(ConnectionId connection, const wire::Credit& credit) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return;
  if (credit.round() != instance->credit.round()) queued_.TakeBack(*instance, credit.started());
  instance->credit = credit;
  Stir();
}

void Application::OnOutcome(ConnectionId connection, wire::Outcome& outcome) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return;
  Tame(outcome, commons_.settings.max_message_bytes);
  if (!direct_.OnOutcome(*instance, outcome)) queued_.OnOutcome(*instance, outcome);
}

void Application::OnClosed(ConnectionId connection, Parting parting) {
  Instance* instance = place_.instances.Find(connection);
  if (instance == nullptr) return;
  instance->active = false;
  direct_.OnInstanceGone(*instance);
  parting == Parting::kOrderly ? queued_.TakeBack(*instance, 0) : queued_.OnInstanceDied(*instance);
  place_.instances.Remove(connection);
  Stir();
}

void Application::Step(Wake& wake) {
  queued_.Dispatch();
  direct_.ResumeFreed();
  Queue::Demand demand = Queue::Demand::kNone;
  if (instances().AnyActive() != nullptr) {
    demand = instances().AnyTakesMore() ? Queue::Demand::kStarving : Queue::Demand::kSteady;
  }
  queue_.Step(demand, wake);
}

}  // namespace waybill::core
