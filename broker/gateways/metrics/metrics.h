#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "waybill/admin.pb.h"

namespace prometheus {
class Histogram;
}  // namespace prometheus

namespace waybill::metrics {

// A node's figures in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void OnCommit(absl::Duration took);
  // All but the commits' times comes from `status`, so a queue that is gone leaves no series behind.
  std::string Render(const admin::NodeStatus& status) const;

 private:
  const std::unique_ptr<prometheus::Histogram> commits_;
};

}  // namespace waybill::metrics
