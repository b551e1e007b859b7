#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "waybill/admin.pb.h"

namespace prometheus {
class Histogram;
}  // namespace prometheus

namespace waybill::metrics {

inline constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

// What has become of the spans that the node has made.
struct SpanCounts {
  std::atomic<uint64_t> exported = 0;
  std::atomic<uint64_t> buffered = 0;
  // Dropped: the buffer was full, the collector refused them, or it did not take them after several tries.
  std::atomic<uint64_t> overflowed = 0;
  std::atomic<uint64_t> refused = 0;
  std::atomic<uint64_t> undelivered = 0;
};

// A node's metrics in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void OnCommit(absl::Duration took);
  SpanCounts& spans() { return spans_; }
  // Everything but the commits and spans comes from `status`, so a queue that is gone leaves no series
  // behind.
  std::string Render(const admin::NodeStatus& status) const;

 private:
  const std::unique_ptr<prometheus::Histogram> commits_;
  SpanCounts spans_;
};

// The metrics of a broker that waits for its database: only its name, and that it is not active.
std::string RenderStandby(const std::string& node, const std::string& version);

}  // namespace waybill::metrics
