#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "broker/config/telemetry.h"
#include "broker/core/notice.h"
#include "broker/core/span.h"
#include "broker/gateways/metrics/metrics.h"
#include "broker/gateways/otlp/collector_client.h"

namespace waybill::otlp {

// Sends spans to a collector over OTLP/HTTP, from a thread of its own. Thread-safe. Whatever the collector
// does, Add() does not wait for it: spans gather in a bounded buffer, and what does not fit is counted.
class SpanExporter {
 public:
  using Log = std::function<void(core::Severity, const std::string&)>;

  SpanExporter(std::string node, metrics::SpanCounts& counts, Log log);
  SpanExporter(const SpanExporter&) = delete;
  SpanExporter& operator=(const SpanExporter&) = delete;
  // Tries for about a second to send what is left.
  ~SpanExporter();

  // The thread starts with the first collector. Without one, the buffered spans are dropped.
  absl::Status Configure(const config::Telemetry& collector);
  void Add(std::vector<core::Span>&& spans);

 private:
  using Clock = std::chrono::steady_clock;

  void Run();
  // Empty once it is time to stop.
  std::vector<core::Span> NextBatch();
  void Export(CollectorClient& client, const std::vector<core::Span>& batch);
  void CountAnswered(const CollectorAnswer& answer, size_t spans);
  // Ends early for another collector. Returns false if it is time to stop.
  bool Pause(Clock::duration pause, const config::Telemetry& failed);
  config::Telemetry CurrentCollector();
  bool IsOutOfTime();
  void Warn(const std::string& text);

  const std::string node_;
  metrics::SpanCounts& counts_;
  const Log log_;

  std::mutex mutex_;
  std::condition_variable changed_;
  config::Telemetry collector_;
  std::deque<core::Span> buffer_;
  std::optional<Clock::time_point> stop_by_;
  std::thread thread_;

  // Only for the thread.
  Clock::time_point next_warning_;
  bool has_warned_ = false;
  uint64_t overflow_seen_ = 0;
};

}  // namespace waybill::otlp
