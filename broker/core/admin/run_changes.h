#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/clients/idempotency.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/workflows/run_context.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Admin requests that cancel, resume, signal or terminate workflows' runs.
class RunChanges final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const RunContext::Deps& workflows;
    ApplicationRegistry& applications;
    Idempotency& idempotency;
  };

  explicit RunChanges(const Deps& deps)
      : Task(deps.scheduler), deps_(deps), effects_(deps.workflows.effects) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Change(const wire::RunChange& change, const std::string& account,
                      const AdminResponder& responder);

 private:
  // What the store has for one of the chosen keys.
  struct Stored {
    std::vector<records::StoreValue<storage::WorkflowRun>> runs;
    // The last time that this signal was sent to it. Its digest is the DigestOfStart() of that run.
    records::StoreValue<storage::Retained> earlier_signal;
  };

  // It is answered once all of its runs are done.
  struct Request {
    void Done(const wire::RunChange::Run& chosen, const std::string& why_skipped);

    wire::RunChange change;
    std::string account;
    AdminResponder responder;
    admin::Response response{};
  };

  static std::vector<Stored> Read(const wire::RunChange& change, records::Reader& reader);
  absl::Status CheckCanChange(const wire::RunChange& change) const;
  // An error says why the key is skipped.
  absl::StatusOr<std::shared_ptr<WorkflowRun>> Choose(const wire::RunChange::Run& chosen,
                                                      const std::string& workflow, Stored& stored);
  void ChangeOne(const std::shared_ptr<Request>& request, const wire::RunChange::Run& chosen, Stored& stored);
  // Returns why nothing was sent, or nothing.
  std::string Signal(const Request& request, const wire::RunChange::Run& chosen, const WorkflowRun& run,
                     Stored& stored);

  const Deps deps_;
  Effects& effects_;
};

}  // namespace waybill::core
