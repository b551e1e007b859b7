#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "broker/core/application/application.h"
#include "broker/storage/records/snapshot.h"

namespace waybill::core {

// The applications of this node, and which names may become one.
class Directory {
 public:
  using Applications = std::map<std::string, Application, std::less<>>;

  Directory(Services services, const records::Snapshot& snapshot);

  Applications& all() { return applications_; }
  // Also finds one that takes no sends and only still has messages or dead letters.
  Application* Find(std::string_view name);
  // NOT_FOUND with the nearest name.
  absl::StatusOr<Application*> Get(std::string_view name);

  // For a send. Where the file declares no application, this brings one into being.
  absl::StatusOr<Application*> Open(std::string_view name);
  // What Open() would give, but null in place of a new one.
  absl::StatusOr<Application*> Peek(std::string_view name);
  bool TakesSends(const Application& application) const;
  // For an instance, which may also drain what is left of an application that the file has dropped.
  absl::StatusOr<Application*> OpenForInstance(std::string_view name);
  // For a dead letter, whether or not the application may exist. At the node's limit, the broker's own.
  Application& OpenForLetter(std::string_view name);

  absl::Status Add(const admin::ApplicationSettings& settings);
  absl::Status Remove(std::string_view name);
  // Follows a change of the settings.
  void ApplyFile();
  void Describe(wire::Profile& profile) const;

 private:
  Application& Ensure(std::string_view name);
  Application& Emplace(const std::string& name, const storage::Application& record,
                       const records::SavedQueue& saved);
  absl::Status Unknown(std::string_view name) const;
  absl::Status CheckRoomForOne() const;

  const Services services_;
  Commons& commons_;
  Applications applications_;
};

}  // namespace waybill::core
