#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/ended_sagas.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/storage/records/reader.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Admin requests about what applications keep for their keys.
class StateRequests final : public Task {
 public:
  StateRequests(Scheduler& scheduler, Effects& effects, ApplicationRegistry& applications,
                EndedSagas& ended_sagas)
      : Task(scheduler), effects_(effects), applications_(applications), ended_sagas_(ended_sagas) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status List(const admin::StateSelection& selection, const AdminResponder& responder);
  absl::Status Drop(const admin::StateSelection& selection, const std::string& account,
                    const AdminResponder& responder);
  // Refuses one that has state, which would come back with the next application of its name.
  absl::Status RemoveApplication(const std::string& name, const AdminResponder& responder);

 private:
  using Page = records::Page<records::StoreValue<wire::State>>;

  absl::Status ReadPage(const admin::StateSelection& selection, std::function<void(Page&)> then);

  Effects& effects_;
  ApplicationRegistry& applications_;
  EndedSagas& ended_sagas_;
};

}  // namespace waybill::core
