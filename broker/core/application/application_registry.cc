#include "broker/core/application/application_registry.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/common/suggestion.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_update.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxApplications = 10'000;

absl::Status InFileError(const std::string& name) {
  return absl::FailedPreconditionError(
      absl::StrCat("application \"", name, "\" is in the configuration file; change it there"));
}

}  // namespace

ApplicationRegistry::ApplicationRegistry(const Application::Deps& deps, const records::StartupState& saved)
    : deps_(deps), settings_(deps.queues.settings) {
  deps_.network.SetProfileSource(*this);
  for (const auto& [name, record] : saved.applications)
    applications_.try_emplace(name, deps_, static_cast<Observer&>(*this), name, saved);
  ApplyFile();
}

void ApplicationRegistry::OnApplicationChanged(const Application& application) {
  changed_.insert(application.name());
  ++version_;
  if (watcher_ != nullptr) watcher_->Schedule();
  deps_.network.OnProfileChanged();
}

Application* ApplicationRegistry::Find(std::string_view name) {
  const auto found = applications_.find(name);
  return found == applications_.end() ? nullptr : &found->second;
}

absl::StatusOr<Application*> ApplicationRegistry::Get(std::string_view name) {
  if (Application* application = Find(name)) return application;
  return Unknown(name);
}

bool ApplicationRegistry::TakesSends(const Application& application) const {
  return settings_.applications.empty() || application.origin() != admin::ApplicationStatus::FIRST_USE;
}

absl::StatusOr<Application*> ApplicationRegistry::Peek(std::string_view name) {
  if (Application* application = Find(name); application != nullptr && TakesSends(*application))
    return application;
  if (!settings_.applications.empty()) return Unknown(name);
  if (absl::Status room = CheckRoomForOne(); !room.ok()) return room;
  return nullptr;
}

absl::StatusOr<Application*> ApplicationRegistry::Open(std::string_view name) {
  absl::StatusOr<Application*> application = Peek(name);
  if (application.ok() && *application == nullptr) return &Ensure(name);
  return application;
}

absl::StatusOr<Application*> ApplicationRegistry::OpenForInstance(std::string_view name) {
  Application* application = Find(name);
  if (application != nullptr && application->queue().counters().messages() > 0) return application;
  return Open(name);
}

Application& ApplicationRegistry::OpenForDeadLetter(std::string_view name) {
  return Ensure(Find(name) != nullptr || CheckRoomForOne().ok() ? name : wire::kBrokerName);
}

Application& ApplicationRegistry::Ensure(std::string_view name) {
  if (Application* application = Find(name)) return *application;
  Application& application = applications_
                                 .try_emplace(std::string(name), deps_, static_cast<Observer&>(*this),
                                              std::string(name), records::StartupState())
                                 .first->second;
  application.Save();
  return application;
}

absl::Status ApplicationRegistry::Add(const admin::ApplicationSettings& settings) {
  absl::Status status = CheckSettings(settings);
  const Application* existing = Find(settings.name());
  if (existing == nullptr) {
    status.Update(CheckRoomForOne());
  } else if (existing->origin() == admin::ApplicationStatus::FILE) {
    status.Update(InFileError(settings.name()));
  }
  if (status.ok()) Ensure(settings.name()).SetAddedSettings(settings);
  return status;
}

absl::Status ApplicationRegistry::Update(const admin::ApplicationUpdate& update) {
  if (absl::Status valid = wire::CheckUpdate(update); !valid.ok()) return valid;
  const absl::StatusOr<Application*> application = Get(update.settings().name());
  if (!application.ok()) return application.status();
  if ((*application)->origin() == admin::ApplicationStatus::FILE) return InFileError((*application)->name());
  return Add(wire::Updated((*application)->settings(), update));
}

absl::Status ApplicationRegistry::Remove(std::string_view name) {
  const auto found = applications_.find(name);
  if (found == applications_.end()) return Unknown(name);
  absl::Status status = found->second.EraseRecords();
  if (!status.ok()) return status;
  OnApplicationChanged(found->second);
  applications_.erase(found);
  return status;
}

void ApplicationRegistry::ApplyFile() {
  std::map<std::string_view, const admin::ApplicationSettings*> declared;
  for (const admin::ApplicationSettings& settings : settings_.applications) {
    // A node that is no longer listed still runs its partitions until they have moved.
    const bool may_have_partitions = settings.partitions() > 0 && Find(settings.name()) != nullptr;
    if (may_have_partitions || settings_.IncludesThisNode(settings.nodes()))
      declared[Ensure(settings.name()).name()] = &settings;
  }
  for (auto& [name, application] : applications_) application.SetFileSettings(declared[name]);
}

void ApplicationRegistry::AddTo(wire::Profile& profile) const {
  for (const auto& [name, application] : applications_) {
    if (!TakesSends(application)) continue;
    wire::Profile::Application& described = *profile.add_applications();
    described.set_name(name);
    described.set_unclaimed(!application.is_claimed());
    described.set_stateful(application.has_state_or_runs());
    described.set_has_instance(application.instances().AnyActive() != nullptr);
    if (!TakesEventsOn(application.settings(), settings_.node)) continue;
    described.mutable_subscriptions()->Assign(application.subscriptions().begin(),
                                              application.subscriptions().end());
  }
}

absl::Status ApplicationRegistry::Unknown(std::string_view name) const {
  const std::vector<std::string> known = NamesNear(
      applications_, name, [this](const Application& application) { return TakesSends(application); });
  return absl::NotFoundError(absl::StrCat("no application ", wire::Quoted(name), " on node \"",
                                          settings_.node, "\"", wire::DidYouMean(name, known)));
}

absl::Status ApplicationRegistry::CheckRoomForOne() const {
  if (applications_.size() < kMaxApplications) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the node is at its limit of ", kMaxApplications, " applications"));
}

}  // namespace waybill::core
