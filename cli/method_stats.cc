#include "cli/method_stats.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/output.h"

namespace waybill::cli {
namespace {

using admin::MethodStats;

std::string MethodLabel(const MethodStats& stats) { return stats.method().empty() ? "raw" : stats.method(); }

const char* DeliveryLabel(const MethodStats& stats) { return stats.direct() ? "direct" : "queued"; }

std::string ShortTimeText(uint64_t micros) {
  const double millis = static_cast<double>(micros) / 1000;
  if (millis >= 100'000) return absl::StrFormat("%.0fs", millis / 1000);
  return millis < 999.5 ? absl::StrFormat("%.3gms", millis) : absl::StrFormat("%.3gs", millis / 1000);
}

std::string MeanTimeText(const MethodStats::Times& times) {
  return times.count() == 0 ? "" : ShortTimeText(times.total_us() / times.count());
}

// The bound of the bucket that holds the 99th percentile.
std::string SlowTimeText(const MethodStats::Times& times) {
  if (times.count() == 0) return "";
  uint64_t so_far = 0;
  uint64_t last_bound = 0;
  for (const MethodStats::Times::Bucket& bucket : times.buckets()) {
    if (bucket.up_to_us() == 0) break;
    last_bound = bucket.up_to_us();
    so_far += bucket.count();
    if (so_far * 100 >= times.count() * 99) return "<" + ShortTimeText(last_bound);
  }
  return ">" + ShortTimeText(last_bound);
}

std::string OutcomesText(const MethodStats& stats) {
  std::string text;
  for (const MethodStats::Outcome& outcome : stats.outcomes()) {
    if (outcome.count() > 0)
      absl::StrAppend(&text, text.empty() ? "" : ", ", outcome.count(), " ", outcome.code());
  }
  return text;
}

view::JsonObject TimesJson(const MethodStats::Times& times) {
  const auto bucket_json = [](const MethodStats::Times::Bucket& bucket) {
    view::JsonObject json;
    if (bucket.up_to_us() != 0) json.Number("up_to_us", bucket.up_to_us());
    return json.Number("count", bucket.count());
  };
  view::JsonObject json;
  json.Number("count", times.count()).Number("total_us", times.total_us());
  return json.Objects("buckets", view::EachAsJson(times.buckets(), bucket_json));
}

}  // namespace

std::vector<view::JsonObject> MethodsJson(const admin::NodeStatus& node) {
  std::vector<view::JsonObject> methods;
  for (const admin::ApplicationStatus& application : node.applications()) {
    for (const MethodStats& stats : application.method_stats()) {
      view::JsonObject outcomes;
      for (const MethodStats::Outcome& outcome : stats.outcomes())
        outcomes.Number(outcome.code(), outcome.count());
      view::JsonObject& json = methods.emplace_back();
      json.Text("application", application.settings().name()).Text("method", MethodLabel(stats));
      json.Text("delivery", DeliveryLabel(stats)).Object("outcomes", std::move(outcomes));
      json.Object("waited", TimesJson(stats.waited())).Object("handled", TimesJson(stats.handled()));
    }
  }
  return methods;
}

void PrintMethods(const admin::NodeStatus& node) {
  std::vector<Row> rows{
      {"APPLICATION", "METHOD", "DELIVERY", "MEAN WAIT", "P99 WAIT", "MEAN RUN", "P99 RUN", "OUTCOMES"}};
  for (const admin::ApplicationStatus& application : node.applications()) {
    for (const MethodStats& stats : application.method_stats()) {
      rows.push_back({application.settings().name(), MethodLabel(stats), DeliveryLabel(stats),
                      MeanTimeText(stats.waited()), SlowTimeText(stats.waited()),
                      MeanTimeText(stats.handled()), SlowTimeText(stats.handled()), OutcomesText(stats)});
    }
  }
  if (rows.size() == 1) return Note("this node reports no calls since its start");
  PrintTable(std::move(rows));
}

}  // namespace waybill::cli
