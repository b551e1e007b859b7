// The work of `waybill cluster init`. docs/cluster.md describes the folder that it writes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace waybill::cluster {

// The node's name and each host must have been checked.
struct Plan {
  std::vector<std::string> hosts{};
  std::string node = "hub";
  int64_t postgres_version = 15;
  // If absent, as the folder has it from the last time, or else 730 days.
  std::optional<absl::Duration> validity{};
};

absl::Status CheckPlan(const Plan& plan);

// The cluster's folder that `path` is or lies in, as an absolute path.
std::optional<std::filesystem::path> FindFolder(const std::filesystem::path& path);

// Files for other hosts or another node would break the cluster that the folder was written for.
absl::Status CheckSameCluster(const Plan& plan, const std::filesystem::path& folder);

// Whether the machines get this file with a secret, whose path counts from the cluster's folder.
bool IsCopiedSecret(const std::filesystem::path& file);

// Writes into a new or empty folder, or into one that was written for the same cluster. There it keeps the
// keys, the passwords and waybill.toml, renews the certificates, and writes the machines' folders afresh.
// Returns how long the certificates hold.
absl::StatusOr<absl::Duration> WriteFolder(const Plan& plan, const std::filesystem::path& folder);

}  // namespace waybill::cluster
