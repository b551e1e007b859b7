#include "broker/core/admin/application_totals.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::core {
namespace {

constexpr int kMaxInstancesInTotal = 100;

// In these messages, every singular uint64 is a count.
void AddUnsignedFields(const google::protobuf::Message& part, google::protobuf::Message& total) {
  const google::protobuf::Reflection& values = *part.GetReflection();
  for (int index = 0; index < part.GetDescriptor()->field_count(); ++index) {
    const google::protobuf::FieldDescriptor* field = part.GetDescriptor()->field(index);
    if (field->type() == google::protobuf::FieldDescriptor::TYPE_UINT64 && !field->is_repeated())
      values.SetUInt64(&total, field, values.GetUInt64(total, field) + values.GetUInt64(part, field));
  }
}

// The element of `list` that has the same key as `item`. Null if there was none, and `item` has been added.
template <typename Item, typename Key>
Item* FindOrAppend(google::protobuf::RepeatedPtrField<Item>& list, const Item& item, Key key) {
  for (Item& each : list) {
    if (std::invoke(key, each) == std::invoke(key, item)) return &each;
  }
  *list.Add() = item;
  return nullptr;
}

void AddTimes(const admin::MethodStats::Times& part, admin::MethodStats::Times& total) {
  using Bucket = admin::MethodStats::Times::Bucket;
  AddUnsignedFields(part, total);
  for (const Bucket& bucket : part.buckets()) {
    if (Bucket* same = FindOrAppend(*total.mutable_buckets(), bucket, &Bucket::up_to_us))
      same->set_count(same->count() + bucket.count());
  }
  std::ranges::sort(*total.mutable_buckets(), {}, [](const Bucket& bucket) {
    return std::pair(bucket.up_to_us() == 0, bucket.up_to_us());
  });
}

void AddMethodStats(const admin::MethodStats& part, admin::ApplicationStatus& total) {
  const auto key = [](const admin::MethodStats& stats) { return std::pair(stats.method(), stats.direct()); };
  admin::MethodStats* method = FindOrAppend(*total.mutable_method_stats(), part, key);
  if (method == nullptr) return;
  for (const admin::MethodStats::Outcome& outcome : part.outcomes()) {
    if (auto* same = FindOrAppend(*method->mutable_outcomes(), outcome, &admin::MethodStats::Outcome::code))
      AddUnsignedFields(outcome, *same);
  }
  if (part.has_waited()) AddTimes(part.waited(), *method->mutable_waited());
  if (part.has_handled()) AddTimes(part.handled(), *method->mutable_handled());
}

}  // namespace

void AddCounts(const admin::ApplicationStatus& part, admin::ApplicationStatus& total) {
  AddUnsignedFields(part, total);
  total.set_instances(total.instances() + part.instances());
  total.set_paused(total.paused() || part.paused());
  if (part.has_runs()) AddUnsignedFields(part.runs(), *total.mutable_runs());
  if (part.oldest_at_ms() != 0 && (total.oldest_at_ms() == 0 || part.oldest_at_ms() < total.oldest_at_ms()))
    total.set_oldest_at_ms(part.oldest_at_ms());
}

admin::ApplicationStatus CountsOf(const admin::ApplicationStatus& application) {
  admin::ApplicationStatus counts;
  AddCounts(application, counts);
  return counts;
}

void MoveIntoTotal(const std::string& node, admin::ApplicationStatus& part, admin::ApplicationStatus& total) {
  AddCounts(part, total);
  const std::string where = absl::StrCat("on node ", node, ": ");
  for (const std::string& warning : part.warnings()) total.add_warnings(where + warning);
  for (admin::EndpointProblem& problem : *part.mutable_endpoint_problems()) {
    problem.set_error(where + problem.error());
    *total.add_endpoint_problems() = std::move(problem);
  }
  if (total.limited_by().empty()) total.set_limited_by(part.limited_by());
  for (admin::InstanceStatus& instance : *part.mutable_connected()) {
    if (total.connected_size() < kMaxInstancesInTotal) *total.add_connected() = std::move(instance);
  }
  for (const wire::HostedService& service : part.services())
    FindOrAppend(*total.mutable_services(), service, &wire::HostedService::name);
  for (const admin::MethodStats& stats : part.method_stats()) AddMethodStats(stats, total);
  part = CountsOf(part);
}

}  // namespace waybill::core
