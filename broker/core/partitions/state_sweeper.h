#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Erases the state of partitions that have left this node, and watches state that belongs to none.
class StateSweeper {
 public:
  explicit StateSweeper(PartitionContext& context) : context_(context) {}

  void Step(Wakeup& wakeup);

 private:
  void Sweep();
  void CheckForeignState();

  PartitionContext& context_;
  // The partitions of the present pass over the application's state, and its next key.
  std::set<uint32_t> sweeping_;
  std::string cursor_;
  bool reading_ = false;
  Millis next_check_ = 0;
};

}  // namespace waybill::core
