#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/core/application/application_registry.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/now.h"
#include "broker/core/routing/routes.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"

namespace waybill::core {

// Notices destinations that look like mistakes. Such an application exists only because messages were sent to
// it, while one with a similar name, or with the same name on another node, has settings or has run.
class DestinationWarnings final : private Network::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    ApplicationRegistry& applications;
    Network& network;
  };

  explicit DestinationWarnings(const Deps& deps);

  // Empty if nothing looks wrong.
  std::string For(const Destination& destination);
  // The same for a message that is being queued. It logs the warning, and repeats its answer for a second.
  const std::string& OnSend(const Destination& destination);

 private:
  void OnProfileReceived(const std::string& /*node*/) override { is_stale_ = true; }
  bool IsUnclaimed(const Destination& destination);
  const std::map<std::string, std::string>& Elsewhere();

  const Deps deps_;
  SummaryLog log_{deps_.scheduler, deps_.now, deps_.effects};
  // For each application that is claimed on another node, one such node.
  std::map<std::string, std::string> elsewhere_;
  bool is_stale_ = true;
  // By node and application.
  std::map<std::string, std::map<std::string, std::string>> answers_;
  Millis answers_until_ = 0;
};

}  // namespace waybill::core
