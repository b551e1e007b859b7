#include "broker/gateways/metrics/method_metrics.h"

#include <prometheus/metric_family.h>

#include <limits>
#include <utility>

namespace waybill::metrics {
namespace {

double MicrosToSeconds(uint64_t micros) { return static_cast<double>(micros) / 1e6; }

prometheus::ClientMetric SeriesOf(const admin::ApplicationStatus& application,
                                  const admin::MethodStats& stats) {
  prometheus::ClientMetric series;
  // To Prometheus, an empty label is an absent one.
  series.label = {{"application", application.settings().name()},
                  {"method", stats.method().empty() ? "raw" : stats.method()},
                  {"delivery", stats.direct() ? "direct" : "queued"}};
  return series;
}

prometheus::ClientMetric WithTimes(prometheus::ClientMetric series, const admin::MethodStats::Times& times) {
  series.histogram.sample_count = times.count();
  series.histogram.sample_sum = MicrosToSeconds(times.total_us());
  uint64_t so_far = 0;
  for (const admin::MethodStats::Times::Bucket& bucket : times.buckets()) {
    so_far += bucket.count();
    series.histogram.bucket.push_back({so_far, bucket.up_to_us() == 0
                                                   ? std::numeric_limits<double>::infinity()
                                                   : MicrosToSeconds(bucket.up_to_us())});
  }
  return series;
}

}  // namespace

void CollectMethods(const admin::NodeStatus& status, std::vector<prometheus::MetricFamily>& families) {
  using prometheus::MetricFamily;
  using prometheus::MetricType;
  MetricFamily outcomes{"waybill_method_outcomes_total",
                        "Attempts of queued messages, and direct calls, by their code.",
                        MetricType::Counter,
                        {}};
  MetricFamily waited{"waybill_method_wait_seconds",
                      "How long a call was due on this node before its first attempt.",
                      MetricType::Histogram,
                      {}};
  MetricFamily handled{
      "waybill_method_handling_seconds", "How long a handler ran.", MetricType::Histogram, {}};
  for (const admin::ApplicationStatus& application : status.applications()) {
    for (const admin::MethodStats& stats : application.method_stats()) {
      const prometheus::ClientMetric series = SeriesOf(application, stats);
      waited.metric.push_back(WithTimes(series, stats.waited()));
      handled.metric.push_back(WithTimes(series, stats.handled()));
      for (const admin::MethodStats::Outcome& outcome : stats.outcomes()) {
        prometheus::ClientMetric& counted = outcomes.metric.emplace_back(series);
        counted.label.push_back({"code", outcome.code()});
        counted.counter.value = static_cast<double>(outcome.count());
      }
    }
  }
  if (waited.metric.empty()) return;
  for (MetricFamily* family : {&outcomes, &waited, &handled}) families.push_back(std::move(*family));
}

}  // namespace waybill::metrics
