#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/workflow_run.h"
#include "waybill/workflow.pb.h"

namespace waybill::core {

// Whether the run is held because its journal has no room for its next turn.
bool IsHeldBySize(const WorkflowRun& run);

// Holds, resumes, cancels and terminates an application's runs.
class RunControl {
 public:
  explicit RunControl(RunContext& context) : context_(context) {}

  // For an open run. With `awaits_instance`, it is resumed whenever an instance connects.
  void Hold(WorkflowRun& run, const wire::Status& why, bool awaits_instance);
  // For a held run.
  void Resume(WorkflowRun& run);
  // For an open run. `cancel` is a CANCEL. If the run is held by its size, that goes ahead of the input that
  // had no room.
  void Cancel(WorkflowRun& run, const wire::JournalEntry& cancel);
  // For a call that has started or joined a run.
  void CancelCall(const wire::Message& call, const std::string& reason);
  // Calls `then` with whether it has ended the run, which may have ended by itself meanwhile.
  void Terminate(const std::shared_ptr<WorkflowRun>& run, const wire::JournalEntry& cancel,
                 std::function<void(bool)> then);

  void OnInstanceConnected();
  // Resumes the runs that wait for an instance, a page at a time.
  void Step(Wakeup& wakeup);

 private:
  RunContext& context_;
  // Over the index of held runs, from when an instance has connected.
  std::optional<ReadCursor> unresumed_;
};

}  // namespace waybill::core
