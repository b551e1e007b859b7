#pragma once

#include "broker/core/admin/asker.h"
#include "broker/core/application/directory.h"

namespace waybill::core {

// Admin requests about what applications keep for their keys.
class StateDesk final : public Task {
 public:
  StateDesk(Commons& commons, Directory& directory)
      : Task(commons.agenda), commons_(commons), directory_(directory) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status List(const admin::StateSelection& selection, const Asker& asker);
  absl::Status Drop(const admin::StateSelection& selection, const Asker& asker);
  // Refuses one that has state, which would come back with the next application of its name.
  absl::Status RemoveApplication(const std::string& name, const Asker& asker);

 private:
  Commons& commons_;
  Directory& directory_;
};

}  // namespace waybill::core
