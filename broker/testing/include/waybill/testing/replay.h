#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/service.h"

namespace waybill::testing {

// Replays the runs in a file from `waybill workflow export` against the workflows of `hosted`, to check new
// code before it is deployed. It needs no broker, sends nothing, and calls no function of a Run().
//
// Returns how many runs it replayed; those of other services are skipped. FAILED_PRECONDITION names each run
// that the code does not match, with the step. A file without a run of this service is NOT_FOUND.
//
//   Shipping shipping;
//   EXPECT_EQ(ReplayJournals(shipping, "journals.jsonl").status(), absl::OkStatus());
absl::StatusOr<size_t> ReplayJournals(const Service& hosted, const std::string& path);

}  // namespace waybill::testing
