#include "broker/core/application/directory.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/application/terms.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxApplications = 10'000;

}  // namespace

Directory::Directory(Services services, const records::Snapshot& snapshot)
    : services_(std::move(services)), commons_(services_.commons) {
  for (const auto& [name, record] : snapshot.applications) {
    const auto queue = snapshot.queues.find(name);
    queue == snapshot.queues.end() ? Emplace(name, record, {}) : Emplace(name, record, queue->second);
  }
  ApplyFile();
}

Application& Directory::Emplace(const std::string& name, const storage::Application& record,
                                const records::SavedQueue& saved) {
  return applications_.try_emplace(name, services_, name, record, saved).first->second;
}

Application* Directory::Find(std::string_view name) {
  const auto found = applications_.find(name);
  return found == applications_.end() ? nullptr : &found->second;
}

absl::StatusOr<Application*> Directory::Get(std::string_view name) {
  if (Application* application = Find(name)) return application;
  return Unknown(name);
}

bool Directory::TakesSends(const Application& application) const {
  return commons_.settings.applications.empty() ||
         application.origin() != admin::ApplicationStatus::FIRST_USE;
}

absl::StatusOr<Application*> Directory::Peek(std::string_view name) {
  if (Application* application = Find(name); application != nullptr && TakesSends(*application))
    return application;
  if (!commons_.settings.applications.empty()) return Unknown(name);
  if (absl::Status room = CheckRoomForOne(); !room.ok()) return room;
  return nullptr;
}

absl::StatusOr<Application*> Directory::Open(std::string_view name) {
  absl::StatusOr<Application*> application = Peek(name);
  if (application.ok() && *application == nullptr) return &Ensure(name);
  return application;
}

absl::StatusOr<Application*> Directory::OpenForInstance(std::string_view name) {
  Application* application = Find(name);
  if (application != nullptr && application->queue().messages() > 0) return application;
  return Open(name);
}

Application& Directory::OpenForLetter(std::string_view name) {
  return Ensure(Find(name) != nullptr || CheckRoomForOne().ok() ? name : wire::kBrokerName);
}

Application& Directory::Ensure(std::string_view name) {
  if (Application* application = Find(name)) return *application;
  Application& application = Emplace(std::string(name), {}, {});
  application.Save();
  return application;
}

absl::Status Directory::Add(const admin::ApplicationSettings& settings) {
  absl::Status status = CheckSettings(settings);
  const Application* existing = Find(settings.name());
  if (existing == nullptr) {
    status.Update(CheckRoomForOne());
  } else if (existing->origin() == admin::ApplicationStatus::FILE) {
    status.Update(absl::FailedPreconditionError(
        absl::StrCat("application \"", settings.name(), "\" is in the configuration file; change it there")));
  }
  if (status.ok()) Ensure(settings.name()).SetAddedSettings(settings);
  return status;
}

absl::Status Directory::Remove(std::string_view name) {
  const auto found = applications_.find(name);
  if (found == applications_.end()) return Unknown(name);
  absl::Status status = found->second.Dissolve();
  if (status.ok()) applications_.erase(found);
  return status;
}

void Directory::ApplyFile() {
  for (auto& [name, application] : applications_) application.SetFileSettings(nullptr);
  for (const admin::ApplicationSettings& settings : commons_.settings.applications) {
    if (commons_.IsHere(settings.nodes())) Ensure(settings.name()).SetFileSettings(&settings);
  }
}

void Directory::Describe(wire::Profile& profile) const {
  for (const auto& [name, application] : applications_) {
    if (!TakesSends(application)) continue;
    wire::Profile::Application& described = *profile.add_applications();
    described.set_name(name);
    described.set_has_instance(application.instances().AnyActive() != nullptr);
    for (wire::Subscription& subscription : application.Subscriptions())
      *described.add_subscriptions() = std::move(subscription);
  }
}

absl::Status Directory::Unknown(std::string_view name) const {
  std::vector<std::string> known;
  for (const auto& [known_name, application] : applications_) {
    if (TakesSends(application)) known.push_back(known_name);
  }
  return absl::NotFoundError(absl::StrCat("no application ", wire::Quoted(name), " on node \"",
                                          commons_.settings.node, "\"", wire::DidYouMean(name, known)));
}

absl::Status Directory::CheckRoomForOne() const {
  if (applications_.size() < kMaxApplications) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the node is at its limit of ", kMaxApplications, " applications"));
}

}  // namespace waybill::core
