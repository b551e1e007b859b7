#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace waybill::bench {

// The figures of one row, and whether they meet their targets.
class Report {
 public:
  template <typename Number>
  void Add(std::string_view name, Number value) {
    absl::StrAppendFormat(&fields_, R"(, "%s": %s)", std::string(name), Text(value));
  }
  template <typename Number>
  void AddAtMost(std::string_view name, Number value, double target) {
    AddWithTarget(name, Text(value), "at_most", target, static_cast<double>(value) <= target);
  }
  template <typename Number>
  void AddAtLeast(std::string_view name, Number value, double target) {
    AddWithTarget(name, Text(value), "at_least", target, static_cast<double>(value) >= target);
  }
  template <typename Number>
  void AddBelow(std::string_view name, Number value, double target) {
    AddWithTarget(name, Text(value), "below", target, static_cast<double>(value) < target);
  }

  bool meets_targets() const { return meets_targets_; }
  // The members of a JSON object, each after a comma.
  const std::string& fields() const { return fields_; }

 private:
  static std::string Text(std::integral auto value) { return std::to_string(value); }
  static std::string Text(double value) { return absl::StrFormat("%.3f", value); }

  void AddWithTarget(std::string_view name, const std::string& value, const char* relation, double target,
                     bool met) {
    absl::StrAppendFormat(&fields_, R"(, "%s": {"measured": %s, "%s": %.12g, "met": %s})", std::string(name),
                          value, relation, target, met ? "true" : "false");
    meets_targets_ = meets_targets_ && met;
  }

  std::string fields_;
  bool meets_targets_ = true;
};

}  // namespace waybill::bench
