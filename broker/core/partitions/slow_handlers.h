#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Waits, while a partition still runs, for the handlers that are running already. The pause of its move then
// waits only for handlers that have just begun, so one that hangs stops no other key.
class SlowHandlers {
 public:
  explicit SlowHandlers(PartitionContext& context)
      : context_(context), number_(context.record.outgoing().partition()) {}

  // Returns true once the partition may pause.
  bool Step(Wakeup& wakeup);
  // Empty unless it has waited for some time.
  std::string WaitingFor() const;

 private:
  bool is_slow() const;

  PartitionContext& context_;
  const uint32_t number_;
  // The ids of the calls of the present round, by their positions.
  std::map<uint64_t, std::string> running_;
  Millis round_began_ = 0;
  int rounds_ = 0;
  bool has_ended_ = false;
};

}  // namespace waybill::core
