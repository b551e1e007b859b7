#pragma once

#include <string>

#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Raises an alarm while the application subscribes to a topic here, but not on its first node, where it
// counts.
class SubscriptionCheck {
 public:
  explicit SubscriptionCheck(const PartitionContext& context) : context_(context) {}

  void Step(Wakeup& wakeup);

 private:
  // Empty if there is none.
  std::string FindProblem() const;

  const PartitionContext& context_;
  Millis next_check_ = 0;
  std::string last_problem_;
};

}  // namespace waybill::core
