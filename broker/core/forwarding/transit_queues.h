#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/transit_queue.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/topology/links.h"
#include "broker/core/topology/network.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// All that waits on this node for other nodes. A queue is created with its first message, and is freed once
// it has been empty for a few seconds.
class TransitQueues final : public Task, private Network::Observer {
 public:
  using All = std::map<std::string, TransitQueue, std::less<>>;

  TransitQueues(const TransitQueue::Deps& deps, const records::StartupState& saved);

  const All& all() const { return queues_; }
  Queue& Open(const QueueId& id);
  // RESOURCE_EXHAUSTED if that queue is full, or would be one too many.
  absl::Status CheckRoom(const QueueId& id);
  uint64_t QuotaBytes(const QueueId& id) const;

  void OnLanding(const Link& link, const wire::Landing& landing);

 private:
  void Step(Wakeup& wakeup) override;
  void OnLinkUp(const Link& link) override { SendRosters({link.node}); }
  void OnLinkDown(const Link& link, ConnectionId connection) override;
  void OnTopologyChanged() override;
  void FreeIdleSince(Millis time);
  void SendRosters(const std::set<std::string>& neighbours);

  const TransitQueue::Deps deps_;
  TransitIndex index_{.sweeper = *this};
  All queues_;
  Millis next_sweep_ = 0;
};

}  // namespace waybill::core
