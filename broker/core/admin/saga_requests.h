#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/ended_sagas.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/storage/records/reader.h"
#include "waybill/admin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Nothing if the state is not a saga's.
std::optional<std::string> SagaPhaseOf(const wire::State& state);

// Admin requests that list ended sagas, and that change running ones.
class SagaRequests final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    const DiskBudget& disk;
    ApplicationRegistry& applications;
    PendingSends& pending_sends;
    EndedSagas& ended_sagas;
    Idempotency& idempotency;
  };

  explicit SagaRequests(const Deps& deps) : Task(deps.scheduler), deps_(deps) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status ListEnded(const admin::StateSelection& selection, const AdminResponder& responder);
  absl::Status Change(const admin::SagaChange& change, const std::string& account,
                      const AdminResponder& responder);

 private:
  // What the store has for one of the chosen sagas.
  struct Stored {
    records::StoreValue<wire::State> state;
    // The last time that this change was made to it.
    records::StoreValue<storage::Retained> earlier_change;
  };

  static std::vector<Stored> Read(const admin::SagaChange& change, records::Reader& reader);
  absl::Status CheckCanChange(const admin::SagaChange& change) const;
  // Returns why the saga was left as it is, or nothing.
  std::string ChangeOne(const admin::SagaChange& change, const admin::SagaChange::Saga& saga, Stored& stored,
                        const std::string& account);
  void Send(const admin::SagaChange& change, const admin::SagaChange::Saga& saga, const std::string& account);

  const Deps deps_;
};

}  // namespace waybill::core
