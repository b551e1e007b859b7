// The rows of the workflow benchmark. Each throws if a run goes wrong.
#pragma once

#include <cstdint>
#include <string>

#include "tests/bench/report.h"

namespace waybill::workflow_bench {

// Workflows of three steps, started and awaited over HTTP, in Waybill and in Restate.
bench::Report ThreeStepRate(const std::string& restate_installation, uint64_t runs);
// What the last steps of one long run cost, against its first.
bench::Report StepCost(uint64_t steps);
// The memory of the broker and of the service.
bench::Report SleepingRuns(uint64_t runs);

}  // namespace waybill::workflow_bench
