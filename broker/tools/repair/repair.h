#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "broker/tools/repair/report.h"

namespace waybill::repair {

struct Options {
  std::filesystem::path source{};
  // It must not exist. Empty: the source's path with ".repaired" added.
  std::filesystem::path target{};
  // The node's name, for a store that has lost it.
  std::string node{};
  // As in store::SalvageOptions.
  bool include_older_values = false;
};

// Writes a consistent store of the present format from what is readable in a data folder of any format. It
// changes nothing in the source, and keeps that locked meanwhile. After an error the target is removed. If
// the process dies, the target is marked as an unfinished restore, which no broker opens.
absl::StatusOr<Report> Repair(const Options& options);

}  // namespace waybill::repair
