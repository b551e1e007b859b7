#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/partition_router.h"

namespace waybill::core {

// Keeps a sender's order when it starts to send by the map.
//
// Its earlier calls may be on their way to any node of the application, which then passes them on. So it
// holds its own calls, and sends each node a Flush. That node answers once a marker has followed what it has
// passed on to the owners.
class PartitionFlush {
 public:
  PartitionFlush(PartitionContext& context, const PartitionRouter& router)
      : context_(context), router_(router) {}

  // Empty unless this node holds its own calls.
  std::string WaitingFor() const;

  void OnFlush(const std::string& from);
  void OnFlushed(const std::string& from);
  void OnMarkerArrived(const Control& control);
  // Only for a node with a map.
  void Step(Wakeup& wakeup);

 private:
  std::vector<std::string> Unflushed() const;
  bool CanAnswer(const std::string& node) const;
  // The name of a queue that must send more to the node before a Flush can follow. Empty if there is none.
  std::string QueueWithEarlier(const std::string& node) const;
  void Ask(Wakeup& wakeup);
  void Answer();

  PartitionContext& context_;
  const PartitionRouter& router_;
  // By the wall clock. Its earlier calls are no younger.
  Millis began_at_ = 0;
  // By node. A Flush is repeated, since a node forgets it in a restart.
  std::map<std::string, ResendTimer> timers_;

  std::set<std::string> askers_;
  // Names the markers for those. Zero until the partitions that need one are known.
  uint64_t round_ = 0;
  std::set<uint32_t> unmarked_;
  std::set<uint32_t> unanswered_;
  // They have first asked during the round, and so need another.
  std::set<std::string> next_askers_;
};

}  // namespace waybill::core
