#pragma once

#include <string>

#include "absl/time/time.h"
#include "waybill/admin.pb.h"

namespace waybill::metrics {

// A node's figures in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  void OnCommit(absl::Duration took);
  std::string Render(const admin::NodeStatus& status) const;
};

}  // namespace waybill::metrics
