// The workloads of workflows, schedules, flow control, durable streams and partitions. Each is a
// Workload::run.
#pragma once

#include <cstddef>
#include <string>

#include "tests/torture/driver.h"

namespace torture {

// One run completes, and one fails and sends its undo. Each step must show once, in order.
size_t Workflows(const Driver& driver, const std::string& page);
// A handler must commit exactly as many calls as the schedule has counted.
size_t ScheduledCalls(const Driver& driver, const std::string& page);
// One key's calls keep their order whatever their priorities and tenants, and start no faster than the rate.
size_t LimitsAndPriorities(const Driver& driver, const std::string& page);
// A reader leaves half-way, and another goes on from there.
size_t DurableStreams(const Driver& driver, const std::string& page);
// Sends to several keys before, during and after a move. Only one may run at a time.
size_t MovingPartitions(const Driver& driver, const std::string& page);

}  // namespace torture
