// The rules for replacing a running broker's configuration. A file may be read while an editor, a template
// run or a full disk has left it incomplete, and most beginnings of a valid file are valid too.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/config/config.h"

namespace waybill::config {

// Refuses a configuration that would turn accounts off, or whose file has become empty or looks cut short.
// `current` is the one that was applied last.
absl::Status CheckReload(const Config& current, const Config& wanted);

// Names the tables, subscriptions and limits on callers that `current` has and `wanted` lacks, such as
// `route "spread"`.
std::vector<std::string> RemovedByReload(const Config& current, const Config& wanted);

// The keys whose new values a reload does not apply. `started` is the configuration of the broker's start.
std::vector<std::string> KeysNeedingRestart(const Config& started, const Config& wanted);

}  // namespace waybill::config
