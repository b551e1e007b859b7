#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/core/application/application.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The applications of this node, and which names may become one.
class ApplicationRegistry final : private Network::ProfileSource, private Application::Observer {
 public:
  using Applications = std::map<std::string, Application, std::less<>>;

  ApplicationRegistry(const Application::Deps& deps, const records::StartupState& saved);

  Applications& all() { return applications_; }
  // Also finds one that takes no sends and only still has messages or dead letters.
  Application* Find(std::string_view name);
  // NOT_FOUND with the nearest name.
  absl::StatusOr<Application*> Get(std::string_view name);

  // For a send. Where the file declares no application, this creates one.
  absl::StatusOr<Application*> Open(std::string_view name);
  // What Open() would give, but null in place of a new one.
  absl::StatusOr<Application*> Peek(std::string_view name);
  bool TakesSends(const Application& application) const;
  // For an instance, which may also drain what is left of an application that the file has dropped.
  absl::StatusOr<Application*> OpenForInstance(std::string_view name);
  // For a dead letter, whether or not the application may exist. At the node's limit, the broker's own.
  Application& OpenForDeadLetter(std::string_view name);

  absl::Status Add(const admin::ApplicationSettings& settings);
  absl::Status Update(const admin::ApplicationUpdate& update);
  absl::Status Remove(std::string_view name);
  // Follows a change of the settings.
  void ApplyFile();

  // The applications that were added, changed or removed since the last call.
  std::set<std::string> TakeChanged() { return std::exchange(changed_, {}); }
  // `task` is scheduled after each such change.
  void SetWatcher(Task& task) { watcher_ = &task; }
  // Rises with each.
  uint64_t version() const { return version_; }

 private:
  void AddTo(wire::Profile& profile) const override;
  void OnApplicationChanged(const Application& application) override;
  Application& Ensure(std::string_view name);
  absl::Status Unknown(std::string_view name) const;
  absl::Status CheckRoomForOne() const;

  const Application::Deps deps_;
  const Settings& settings_;
  std::set<std::string> changed_;
  Task* watcher_ = nullptr;
  uint64_t version_ = 0;
  Applications applications_;
};

}  // namespace waybill::core
