#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/workflow_run.h"

namespace waybill::core {

// Stops steps of one run, for one commit.
//
// The cancel of a call commits with the run's change, as does the removal of a timer that is not yet due.
// Other timers and RUNs are looked for afterwards. If a crash prevents that, the RunGate still knows from the
// run's record that they have been stopped.
class StepStopper {
 public:
  StepStopper(const RunContext& context, std::shared_ptr<WorkflowRun> run, RunReads& reads)
      : context_(context), run_(std::move(run)), reads_(reads) {}

  // Ignores a step that is closed.
  void Stop(uint32_t step, bool keep_open);
  // Removes the messages of the timers and RUNs that have been stopped.
  void RemoveMessages();

 private:
  void CancelCall(uint32_t step, const wire::JournalEntry& call);

  const RunContext& context_;
  const std::shared_ptr<WorkflowRun> run_;
  RunReads& reads_;
  std::vector<wire::Id> messages_;
  std::vector<records::FoundMessage> delayed_timers_;
};

// Takes a step out of the record's sets.
void CloseStep(storage::WorkflowRun& record, uint32_t step);

}  // namespace waybill::core
