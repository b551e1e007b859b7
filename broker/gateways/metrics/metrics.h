#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "waybill/admin.pb.h"

namespace prometheus {
class Histogram;
}  // namespace prometheus

namespace waybill::metrics {

inline constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

// A node's metrics in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void OnCommit(absl::Duration took);
  // Everything but the commit times comes from `status`, so a queue that is gone leaves no series behind.
  std::string Render(const admin::NodeStatus& status) const;

 private:
  const std::unique_ptr<prometheus::Histogram> commits_;
};

// The metrics of a broker that waits for its database: only its name, and that it is not active.
std::string RenderStandby(const std::string& node, const std::string& version);

}  // namespace waybill::metrics
