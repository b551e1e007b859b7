#pragma once

#include <cstdint>
#include <string>

#include "broker/core/common/admin_responder.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Logs each change that an admin makes, with the account: at the node that makes it, and at each node that
// passes the request on. A line holds no payload, and no more of a URL than its host.
class AdminLog {
 public:
  AdminLog(const Settings& settings, const Now& now, Effects& effects)
      : settings_(settings), now_(now), effects_(effects) {}

  // A responder that logs the request when it succeeds, if it has changed anything.
  AdminResponder Watch(const wire::Question& question, const AdminResponder& responder);

 private:
  // Without accounts, every program's cancels are an admin's. So their lines are bounded.
  void LogBounded(std::string line);

  const Settings& settings_;
  const Now& now_;
  Effects& effects_;
  Millis interval_end_ = 0;
  int lines_in_interval_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace waybill::core
