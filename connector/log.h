#pragma once

#include <functional>
#include <string>

#include "broker/core/notice.h"

namespace waybill::connector {

using core::Severity;

// Where the connector tells its operator what happens.
struct Log {
  // Called from several threads.
  std::function<void(Severity, const std::string&)> write;
  // Whether each message gets a line. No line holds a payload.
  bool verbose = false;
};

}  // namespace waybill::connector
