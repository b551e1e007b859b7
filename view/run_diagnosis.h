// Finds out why an open run of a workflow does not go on.
#pragma once

#include <string>
#include <vector>

#include "view/journal.h"
#include "waybill/admin.h"

namespace waybill::view {

struct RunDiagnosis {
  struct OpenStep {
    TimelineEntry item{};
    // Where its message is. Empty for a timer.
    std::string why{};
  };

  // Asks `node`, which has the run, and the nodes that its calls have gone to. What cannot be asked is left
  // out. An ended run has an empty diagnosis.
  static RunDiagnosis Of(const Admin& admin, const wire::RunReport& run, const std::string& node);

  // Adds "open_steps" and "obstacles".
  void AddTo(JsonObject& json, const JournalDecoder& decoder) const;

  // The first few.
  std::vector<OpenStep> open_steps{};
  // What keeps the run's application from taking turns.
  std::vector<std::string> obstacles{};
};

}  // namespace waybill::view
