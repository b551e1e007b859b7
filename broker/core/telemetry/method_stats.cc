#include "broker/core/telemetry/method_stats.h"

namespace waybill::core {
namespace {

void DescribeCounters(const MethodCounters& counters, bool direct, admin::MethodStats& stats) {
  stats.set_method(counters.method);
  stats.set_direct(direct);
  for (int code = 0; code < kStatusCodes; ++code) {
    if (code != 0 && counters.outcomes[code] == 0) continue;
    admin::MethodStats::Outcome& outcome = *stats.add_outcomes();
    outcome.set_code(absl::StatusCodeToString(static_cast<absl::StatusCode>(code)));
    outcome.set_count(counters.outcomes[code]);
  }
  counters.waited.Describe(*stats.mutable_waited());
  counters.handled.Describe(*stats.mutable_handled());
}

}  // namespace

void TimeHistogram::Describe(admin::MethodStats::Times& times) const {
  for (size_t i = 0; i < counts_.size(); ++i) {
    admin::MethodStats::Times::Bucket& bucket = *times.add_buckets();
    bucket.set_up_to_us(i < kBounds.size() ? kBounds[i] : 0);
    bucket.set_count(counts_[i]);
    times.set_count(times.count() + counts_[i]);
  }
  times.set_total_us(total_);
}

MethodCounters& MethodTable::Find(const std::string& method, bool is_offered) {
  if (const auto found = by_name_.find(method); found != by_name_.end()) return *(latest_ = found->second);
  if (!is_offered || methods_.size() == kMaxMethods || methods_of_node_ == kMaxMethodsOfNode) {
    // No method has this name, which lacks a '/'.
    if (!other_) other_ = std::make_unique<MethodCounters>(MethodCounters{.method = "other"});
    return *other_;
  }
  ++methods_of_node_;
  latest_ = methods_.emplace_back(std::make_unique<MethodCounters>(MethodCounters{.method = method})).get();
  by_name_.emplace(method, latest_);
  return *latest_;
}

void MethodTable::Describe(bool direct, admin::ApplicationStatus& status) const {
  for (const auto& counters : methods_) DescribeCounters(*counters, direct, *status.add_method_stats());
  if (other_) DescribeCounters(*other_, direct, *status.add_method_stats());
}

}  // namespace waybill::core
