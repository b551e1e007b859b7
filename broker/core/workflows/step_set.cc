#include "broker/core/workflows/step_set.h"

#include <algorithm>

namespace waybill::core {
namespace {

// The index of the first pair that ends at or after `step`.
int StepPairFor(const StepSet& steps, uint64_t step) {
  const auto bound = static_cast<int>(std::lower_bound(steps.begin(), steps.end(), step) - steps.begin());
  return bound - (bound % 2);
}

void InsertStepPair(StepSet& steps, int index, uint64_t first, uint64_t last) {
  steps.Add(first);
  steps.Add(last);
  std::rotate(steps.begin() + index, steps.end() - 2, steps.end());
}

}  // namespace

bool HasStep(const StepSet& steps, uint64_t step) {
  const int pair = StepPairFor(steps, step);
  return pair + 1 < steps.size() && steps[pair] <= step;
}

void AddStep(StepSet& steps, uint64_t step) {
  if (HasStep(steps, step)) return;
  const int pair = StepPairFor(steps, step);
  if (pair > 0 && steps[pair - 1] + 1 == step) {
    steps[pair - 1] = step;
  } else {
    InsertStepPair(steps, pair, step, step);
  }
}

void RemoveStep(StepSet& steps, uint64_t step) {
  if (!HasStep(steps, step)) return;
  const int pair = StepPairFor(steps, step);
  const uint64_t first = steps[pair];
  const uint64_t last = steps[pair + 1];
  steps.erase(steps.begin() + pair, steps.begin() + pair + 2);
  if (step < last) InsertStepPair(steps, pair, step + 1, last);
  if (first < step) InsertStepPair(steps, pair, first, step - 1);
}

std::vector<uint32_t> ListSteps(const StepSet& steps, size_t limit) {
  std::vector<uint32_t> listed;
  for (int pair = 0; pair + 1 < steps.size(); pair += 2) {
    for (uint64_t step = steps[pair]; step <= steps[pair + 1] && listed.size() < limit; ++step)
      listed.push_back(static_cast<uint32_t>(step));
  }
  return listed;
}

}  // namespace waybill::core
