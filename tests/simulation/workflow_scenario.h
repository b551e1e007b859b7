#pragma once

#include <cstdint>

#include "tests/simulation/model.h"
#include "tests/simulation/planted_fault.h"

namespace waybill::simulation {

// What the scenario got to exercise.
struct WorkflowCounts {
  int completed = 0;
  int cancelled = 0;
  int terminated = 0;
  int restarted = 0;
  int cancelled_children = 0;
  int holds = 0;
  int interruptions = 0;
  int warm_turns = 0;
  int cold_turns = 0;
  int moves = 0;
};

// Runs workflows on two nodes through crashes, cut links, full disks and bad releases. It adds to `counts`.
Report SimulateWorkflows(uint64_t seed, WorkflowCounts& counts, PlantedFault planted = PlantedFault::kNone);
// The same with a partitioned application, whose partitions keep moving.
Report SimulateMovingWorkflows(uint64_t seed, WorkflowCounts& counts);

}  // namespace waybill::simulation
