// The broker's report on a run of a workflow, as JSON and as text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "view/json.h"
#include "waybill/workflow.pb.h"

namespace waybill::view {

using RunStates = std::vector<wire::RunReport::State>;

bool IsOpen(wire::RunReport::State state);

// "running", "held" and so on.
std::string RunStateName(wire::RunReport::State state);
// Reads such names with commas between. "open" stands for the first two.
absl::StatusOr<RunStates> ParseRunStates(std::string_view text);

// RunReport.run in hexadecimal.
std::string RunIdText(uint64_t run);
absl::StatusOr<uint64_t> ParseRunId(std::string_view text);

// "Ship" for "shop.Shipping/Ship".
std::string ShortMethodName(std::string_view name);

// Says what the run waits for, why it is held, or how it ended. Pass it through Printable() for a terminal.
std::string RunSummary(const wire::RunReport& run);

// Returns every field but the reply. `node` is the one that has the run.
JsonObject RunJson(const wire::RunReport& run, std::string_view node);

}  // namespace waybill::view
