// Keeps a schedule's last runs and its counts, in its progress. Each function also adds to the node's counts.
#pragma once

#include <cstdint>

#include "broker/core/now.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core::run_log {

void AddStarted(admin::ScheduleRun run, Now now, storage::ScheduleProgress& progress,
                admin::ScheduleCounts& totals);
// `state` is SKIPPED or MISSED.
void AddOmitted(admin::ScheduleRun::State state, Millis first_due, uint64_t count,
                storage::ScheduleProgress& progress, admin::ScheduleCounts& totals);
// Notes how one of a run's messages has ended. Returns false if the run is not among the last.
bool AddEnd(const wire::Id& id, const wire::Status& error, Millis wall, storage::ScheduleProgress& progress,
            admin::ScheduleCounts& totals);
void CountFailure(storage::ScheduleProgress& progress, admin::ScheduleCounts& totals);

// The newest run that has not ended, or null. With `only_manual`, only one that a request has started.
const admin::ScheduleRun* FindOpen(const storage::ScheduleProgress& progress, bool only_manual = false);
// Whether the newest run that has ended has failed.
bool IsFailing(const storage::ScheduleProgress& progress);

}  // namespace waybill::core::run_log
