#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/forwarding/link_sender.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/queue/queue_observer.h"
#include "broker/core/topology/links.h"
#include "broker/core/topology/network.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

class TransitQueue;

// What the transit queues of a node keep up to date for their owner.
struct TransitIndex {
  std::map<uint64_t, TransitQueue*> lane_owners{};
  // When each was last seen to hold nothing, on the steady clock.
  std::map<std::string, Millis> idle_since{};
  // Is scheduled when one has become idle.
  Task& sweeper;
};

// The messages that wait on this node for one destination elsewhere, and the lanes that carry them off. Each
// destination has its own, so that one that is full or offline stalls no other.
class TransitQueue final : public QueueOwner {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Queue::Deps& queues;
    Random& random;
    Network& network;
    PendingSends& pending_sends;
  };

  TransitQueue(const Deps& deps, TransitIndex& index, QueueId id, const records::SavedQueue& saved);
  ~TransitQueue() override;

  Queue& queue() { return queue_; }
  const Queue& queue() const { return queue_; }
  // Empty if no path is known.
  const std::string& NextHop() const;
  bool is_idle() const;
  // RESOURCE_EXHAUSTED if it holds its quota.
  absl::Status CheckRoom() const;
  void DescribeWait(const Queue& queue, admin::MessageReport& report) const override;
  void DescribeShipment(admin::MessageReport& report) const override;

  const std::map<uint64_t, LinkSender>& lanes() const { return lanes_; }
  void OnLanding(const Link& link, const wire::Landing& landing);
  void OnLinkDown(const Link& link);

 private:
  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  LinkSender& AddLane(uint64_t id, const std::string& neighbour);
  void StepLanes(Wakeup& wakeup);
  // The link on which new shipments may leave now, or null.
  Link* OpenLink();
  LinkSender* LaneTo(const std::string& neighbour);
  // The next message, or null if there is none or its node lacks a feature that it needs. Later messages then
  // wait too, to keep their order.
  Entry* NextToShip();
  Entry* TakeNextFor(const Link& link);
  void RouteAgain();

  const Deps& deps_;
  TransitIndex& index_;
  Queue queue_;
  std::map<uint64_t, LinkSender> lanes_;
  bool waits_for_upgrade_ = false;
};

}  // namespace waybill::core
