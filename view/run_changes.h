// Changes to the runs of workflows, which are chosen by their keys or by conditions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "view/json.h"
#include "view/runs.h"
#include "waybill/admin.h"

namespace waybill::view {

struct RunChangeRequest {
  // Without its runs. Its signal may also be a bare "Method".
  wire::RunChange change{};
  // The node that has the runs. Empty for a partitioned application.
  std::string node{};
  // If set, only runs of this workflow.
  std::string method{};

  // Either keys, of which a single one may have a `run`,
  std::vector<std::string> keys{};
  uint64_t run = 0;
  // or conditions.
  std::string key_prefix{};
  RunStates states{};
  bool all = false;

  // For SIGNAL. Its key field is set to each run's key.
  JsonValue payload = JsonObject();
};

struct RunChangeResult {
  JsonObject Json() const;

  uint64_t affected = 0;
  uint64_t skipped_count = 0;
  // The first 1,000.
  std::vector<wire::SkippedRun> skipped{};
};

// INVALID_ARGUMENT unless the request chooses its runs in exactly one way.
absl::Status CheckRunChoice(const RunChangeRequest& request);

// Holds only one page of runs at a time. A signal that does not fit its type is INVALID_ARGUMENT, and changes
// nothing.
absl::StatusOr<RunChangeResult> ChangeRuns(const Admin& admin, const RunChangeRequest& request);

}  // namespace waybill::view
