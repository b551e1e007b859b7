#pragma once

#include <map>
#include <string>
#include <utility>

#include "broker/core/effects.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Why endpoints are down, as the gateway that probes them has reported.
class EndpointProblems {
 public:
  // The gateway repeats all problems on each new connection.
  void OnReport(ConnectionId connection, const wire::EndpointReport& report) {
    if (std::exchange(reporter_, connection) != connection) problems_.clear();
    const Key key{report.application(), report.problem().url()};
    if (report.problem().error().empty()) {
      problems_.erase(key);
    } else {
      problems_[key] = report.problem();
    }
  }

  void AddTo(admin::ApplicationStatus& status) const {
    for (const std::string& url : status.settings().endpoints()) {
      if (const auto found = problems_.find({status.settings().name(), url}); found != problems_.end())
        *status.add_endpoint_problems() = found->second;
    }
  }

 private:
  // The application and the URL.
  using Key = std::pair<std::string, std::string>;

  ConnectionId reporter_ = 0;
  std::map<Key, admin::EndpointProblem> problems_;
};

}  // namespace waybill::core
