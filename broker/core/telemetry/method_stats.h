#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "broker/core/telemetry/describe.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

class TimeHistogram {
 public:
  void Add(uint64_t micros) {
    size_t bucket = 0;
    while (bucket < kBounds.size() && micros > kBounds[bucket]) ++bucket;
    ++counts_[bucket];
    total_ += micros;
  }

  void Describe(admin::MethodStats::Times& times) const;

 private:
  // From 250 microseconds to an hour.
  static constexpr std::array<uint64_t, 16> kBounds{
      250,     1000,    2500,      5000,      10'000,     25'000,     50'000,      100'000,
      250'000, 500'000, 1'000'000, 2'500'000, 10'000'000, 60'000'000, 300'000'000, 3'600'000'000};

  std::array<uint64_t, kBounds.size() + 1> counts_{};
  uint64_t total_ = 0;
};

struct MethodCounters {
  void Count(absl::StatusCode code) { ++outcomes[static_cast<size_t>(code)]; }

  std::string method;
  std::array<uint64_t, kStatusCodes> outcomes{};
  TimeHistogram waited{};
  TimeHistogram handled{};
};

// The counters of one application's queued messages, or of its direct calls, by method. Callers choose the
// names of methods, so their number is bounded, and the rest count as "other".
class MethodTable {
 public:
  static constexpr size_t kMaxMethods = 100;
  static constexpr size_t kMaxMethodsOfNode = 1000;

  // `methods_of_node` counts the entries of all tables.
  explicit MethodTable(size_t& methods_of_node) : methods_of_node_(methods_of_node) {}
  MethodTable(const MethodTable&) = delete;
  MethodTable& operator=(const MethodTable&) = delete;
  ~MethodTable() { methods_of_node_ -= methods_.size(); }

  // A new method gets an entry only if `is_offered`, so that mistyped names cannot use up the entries.
  MethodCounters& For(const std::string& method, bool is_offered) {
    return latest_ != nullptr && latest_->method == method ? *latest_ : Find(method, is_offered);
  }

  void Describe(bool direct, admin::ApplicationStatus& status) const;

 private:
  MethodCounters& Find(const std::string& method, bool is_offered);

  size_t& methods_of_node_;
  MethodCounters* latest_ = nullptr;
  std::vector<std::unique_ptr<MethodCounters>> methods_;
  // Only for lookups: its order differs from run to run.
  absl::flat_hash_map<std::string, MethodCounters*> by_name_;
  std::unique_ptr<MethodCounters> other_;
};

}  // namespace waybill::core
