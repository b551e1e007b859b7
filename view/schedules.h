// Formats schedules and their runs.
#pragma once

#include <map>
#include <string>

#include "view/json.h"
#include "view/payloads.h"
#include "waybill/admin.pb.h"

namespace waybill::view {

// The payload, with its sensitive fields masked. `node` is the schedule's. It may refer to `settings`.
Payload SchedulePayload(const admin::ScheduleSettings& settings, const std::string& node,
                        PayloadDecoder& decoder);

JsonObject ScheduleJson(const admin::ScheduleStatus& status, const std::string& node,
                        PayloadDecoder& decoder);

// "open", "succeeded", "failed", "skipped" or "missed".
std::string RunStateName(admin::ScheduleRun::State state);

// In the order of their names.
std::map<std::string, std::string> ScheduleHeaders(const admin::ScheduleSettings& settings);

}  // namespace waybill::view
