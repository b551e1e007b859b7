#pragma once

#include <string>

#include "absl/time/time.h"
#include "broker/core/commons.h"
#include "broker/core/cursor.h"

namespace waybill::core {

// Writes values that are kept for a time, such as results, and erases them after it.
class Retention final : public Task {
 public:
  explicit Retention(Commons& commons);

  // Replaces whatever the key held.
  void Keep(const std::string& key, storage::Kept& value, absl::Duration time);

 private:
  void Step(Wake& wake) override;

  Commons& commons_;
  Cursor timers_;
};

}  // namespace waybill::core
