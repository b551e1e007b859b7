#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/names.h"
#include "waybill/admin.h"

namespace waybill::http {

// Reads a dead letter's reason, as a report shows it or as admin.proto names it.
inline absl::StatusOr<admin::MessageReport::Reason> ParseReason(const std::string& text) {
  using admin::MessageReport;
  std::vector<std::string> names;
  for (int number = 1; number <= MessageReport::Reason_MAX; ++number) {
    const auto reason = static_cast<MessageReport::Reason>(number);
    const std::string& name = names.emplace_back(ReasonName(reason));
    if (absl::EqualsIgnoreCase(text, MessageReport::Reason_Name(reason)) || (!text.empty() && text == name))
      return reason;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the reason ", wire::Quoted(text), " is not one of ", absl::StrJoin(names, ", ")));
}

}  // namespace waybill::http
