// The work of `waybill cluster init`. docs/cluster.md describes the folder that it writes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace waybill::cluster {

// The node's name and each host must have been checked.
struct Plan {
  std::vector<std::string> hosts{};
  std::string node = "hub";
  int64_t postgres_version = 15;
  absl::Duration validity = absl::Hours(24 * 730);
};

// Writes into a new or empty folder, or into one that was written for the same cluster. There it keeps the
// keys, the passwords and waybill.toml, renews the certificates, and writes the machines' folders afresh.
absl::Status WriteFolder(const Plan& plan, const std::filesystem::path& folder);

}  // namespace waybill::cluster
