#pragma once

#include <functional>
#include <utility>

#include "broker/core/admin/asker.h"
#include "broker/core/admin/browser.h"
#include "broker/core/admin/queues.h"
#include "broker/core/admin/tracer.h"

namespace waybill::core {

// The admin API, one for every way in.
class AdminDesk final : public Task {
 public:
  // `connections` counts the node's connections.
  AdminDesk(Commons& commons, Directory& directory, std::function<size_t()> connections)
      : Task(commons.agenda),
        commons_(commons),
        directory_(directory),
        connections_(std::move(connections)) {}

  void Ask(const admin::Request& request, const Asker& asker);

 private:
  absl::Status Begin(const admin::Request& request, const Asker& asker);
  absl::Status OnDeadLetters(const admin::Selection& selection, Tracer::DeadAction action,
                             const Asker& asker);
  absl::Status GetSchema(const std::string& address, const Asker& asker);
  absl::Status Pause(const admin::Pause& pause);
  void Cancel(const wire::Id& id, const Asker& asker);
  admin::Response Status() const;

  Commons& commons_;
  Directory& directory_;
  const std::function<size_t()> connections_;
  const Millis started_ = commons_.now.steady;
  Queues queues_{commons_, directory_};
  Tracer tracer_{commons_, queues_};
  Browser browser_{commons_, queues_};
};

}  // namespace waybill::core
