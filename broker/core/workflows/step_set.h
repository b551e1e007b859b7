#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "google/protobuf/repeated_field.h"

// Sets of step numbers, as a run's record has them: ordered pairs of first and last.
namespace waybill::core {

using StepSet = google::protobuf::RepeatedField<uint64_t>;

bool HasStep(const StepSet& steps, uint64_t step);
void AddStep(StepSet& steps, uint64_t step);
void RemoveStep(StepSet& steps, uint64_t step);
// The lowest first.
std::vector<uint32_t> ListSteps(const StepSet& steps, size_t limit = SIZE_MAX);

}  // namespace waybill::core
