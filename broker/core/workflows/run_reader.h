#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/workflow_run.h"

namespace waybill::core {

// Which of a run's other records a change needs, so that it can be one commit.
struct RunNeeds {
  bool empty() const { return !callers && !first_waiting && !all_waiting && steps.empty() && timers.empty(); }

  bool callers = false;
  bool first_waiting = false;
  bool all_waiting = false;
  // The steps that are to be stopped, other than timers. They may be in the journal, or in the change itself.
  std::vector<uint32_t> steps{};
  // The timers in the journal that are to be stopped.
  std::vector<uint32_t> timers{};
};

// What it takes to end the run.
RunNeeds NeedsOfEnd(const WorkflowRun& run);

// Calls `then` with what was read, or with null if that is stale already.
void ReadForRun(const RunContext& context, const std::shared_ptr<WorkflowRun>& run, uint64_t run_id,
                const RunNeeds& needs, std::function<void(std::shared_ptr<RunReads>)> then);

}  // namespace waybill::core
