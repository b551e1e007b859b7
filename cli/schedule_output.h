// Prints schedules for people.
#pragma once

#include "cli/output.h"
#include "view/payloads.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

// The head of a list of schedules, and one of its rows.
Row ScheduleColumns();
Row ScheduleRow(const admin::ScheduleStatus& status);

// Prints its settings, its next times and its last runs.
void PrintSchedule(const admin::ScheduleStatus& status, const view::Payload& payload);

}  // namespace waybill::cli
