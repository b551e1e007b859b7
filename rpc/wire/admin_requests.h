// Keeps a node from ignoring part of an admin request, and so from acting on more than was selected.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "waybill/admin.pb.h"

namespace waybill::wire {

// The most ids in one Selection, and sagas in one SagaChange.
inline constexpr int kMaxSelected = 1000;
// The most groups of dead letters that a summary tells apart by their errors.
inline constexpr size_t kMaxDeadLetterGroups = 1000;

// Whether the selection has a condition that release 0.1 does not know.
bool HasDeadLetterFilter(const admin::Selection& selection);

// If the request has a condition that release 0.1 would ignore, puts it into Request.strict.
void MakeStrictIfFiltered(admin::Request& request);

// The request that `request` stands for.
inline const admin::Request& Unwrapped(const admin::Request& request) {
  return request.has_strict() ? request.strict() : request;
}

// Refuses a strict request with a field that this release does not know, and any request with a condition
// that does not apply to its kind.
absl::Status CheckConditions(const admin::Request& request);

// The error of a change that takes several requests, of which the earlier ones had changed `changed` things.
absl::Status AfterPartialChange(const absl::Status& error, uint64_t changed);

}  // namespace waybill::wire
