#pragma once

#include <string_view>

#include "waybill/message.pb.h"

namespace waybill::core {

// A schedule learns how a run has ended through a continuation with this method, whose key is the schedule's
// name. So it works across hops, also to release 0.1. The node takes it in place of an application.
inline constexpr std::string_view kRunEndedMethod = "waybill.Schedules/OnRunEnded";

inline bool IsScheduleRun(const wire::Message& message) {
  return message.has_continuation() && message.continuation().method() == kRunEndedMethod;
}

inline bool IsEndOfScheduleRun(const wire::Message& message) {
  return message.has_request_status() && message.method() == kRunEndedMethod;
}

}  // namespace waybill::core
