#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Whether a workflow is the one that a request names, by its full name or by the part after the slash. An
// empty name stands for any.
bool IsNamedWorkflow(std::string_view workflow, std::string_view name);

// Admin requests that list workflows' runs, and show one. They answer with what the last commit has left.
class RunRequests final : public Task {
 public:
  RunRequests(Scheduler& scheduler, Effects& effects, ApplicationRegistry& applications)
      : Task(scheduler), effects_(effects), applications_(applications) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status List(const wire::RunSelection& selection, const AdminResponder& responder);
  absl::Status Show(const wire::RunSelection& selection, const CallerFilter& callers,
                    const wire::Requester& requester, const AdminResponder& responder);

 private:
  absl::Status Check(const wire::RunSelection& selection);

  Effects& effects_;
  ApplicationRegistry& applications_;
};

}  // namespace waybill::core
