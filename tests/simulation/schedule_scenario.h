#pragma once

#include <cstdint>

#include "tests/simulation/model.h"
#include "tests/simulation/planted_fault.h"
#include "waybill/admin.pb.h"

namespace waybill::simulation {

struct ScheduleReport {
  Report report;
  // Of all schedules together.
  admin::ScheduleCounts counts;
};

// Runs schedules on one node, with receivers there and on another, through some minutes of faults. Cron needs
// that long, so this is a scenario of its own.
ScheduleReport SimulateSchedules(uint64_t seed, PlantedFault planted = PlantedFault::kNone);

}  // namespace waybill::simulation
