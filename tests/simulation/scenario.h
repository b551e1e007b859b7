#pragma once

#include <cstdint>

#include "tests/simulation/model.h"
#include "tests/simulation/planted_fault.h"

namespace waybill::simulation {

// Runs a whole network of real cores, runtimes and lanes, with clients and faults, from one seed. With
// `narrate`, it tells what happens on standard error.
Report Simulate(uint64_t seed, PlantedFault planted = PlantedFault::kNone, bool narrate = false);

}  // namespace waybill::simulation
