#pragma once

#include <string>
#include <string_view>

#include "waybill/message.pb.h"

namespace waybill::core {

// What a run gets, other than starts and signals, has the workflow's method after this. So any node can tell
// such a message, and a method's limits and statistics count only its real calls.
inline constexpr std::string_view kRunMethodPrefix = "waybill.run.";

inline std::string RunMethod(const std::string& workflow) { return std::string(kRunMethodPrefix) + workflow; }

// Whether it is a run's own message, or the result of a run's call. Only a broker can make either.
inline bool IsForRun(const wire::Message& message) {
  return (message.has_run() || message.has_request_status()) &&
         message.method().starts_with(kRunMethodPrefix);
}

}  // namespace waybill::core
