#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/partitions/holding_queue.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/resend_timer.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

// Takes an application's queued messages to the owners of their partitions, and keeps each sender's order
// while those change.
//
// A message is addressed to an epoch. The node that held that epoch delivers it, or passes it on to the next
// epoch. This node sends to a later epoch only once a marker has followed its messages through all of them.
class PartitionRouter {
 public:
  PartitionRouter(PartitionContext& context, const records::StartupState& saved);

  // For a message that belongs to a partition and enters here.
  void Send(wire::Message&& envelope, Payload& payload);
  // RESOURCE_EXHAUSTED if too much waits where such a message would.
  absl::Status CheckRoom(const wire::Message& message) const;
  // For one that has a mark. If this fails, it leaves the message as it is.
  absl::Status OnArrival(wire::Message& envelope, Payload& payload);
  // As Partitions::HasRoomFor().
  std::optional<bool> HasRoomFor(const wire::Message& message);

  // It follows what this node has sent for the partition. `round` is zero for a switch to a new owner.
  void SendMarker(uint32_t number, uint64_t round) const;
  void OnMarker(const Control& control);
  void OnMarkerArrived(const Control& control, const std::string& from);

  // Whether messages that have come for the partition are not yet in the application's queue.
  bool HasArrivals(uint32_t number) const { return HasDue({Place::kArrived, number}); }
  // Whether messages that came before the map still wait.
  bool HasUnsorted() const { return HasDue({Place::kNoMap, 0}); }
  // Whether a message for the partition would wait here before it is sent.
  bool HoldsBack(uint32_t number) const {
    return context_.partition(number).switching() || HasDue({Place::kUnsent, number});
  }

  void Step(Wakeup& wakeup);

 private:
  // Where a message waits: for the first map, for a marker or its due time, or for its partition's import.
  // This node's own messages may first wait for a PartitionFlush, and its debounced ones for their due time.
  enum class Place : uint8_t { kNoMap, kUnsent, kArrived, kOwn };
  using QueueKey = std::pair<Place, uint32_t>;

  std::string NameOf(QueueKey key) const;
  HoldingQueue::Exit ExitOf(QueueKey key);
  HoldingQueue& Open(QueueKey key, const records::SavedQueue& saved = {});
  bool HasDue(QueueKey key) const;
  bool IsDebounced(const wire::Message& message) const;

  absl::Status CheckQuota(QueueKey key) const;
  absl::Status CheckDebouncedLimits(const wire::Message& message) const;
  // The nodes whose parts a stopped partition waits for.
  std::set<std::string> StoppedSenders() const;
  // Of the application's messages on this node.
  uint64_t HeldBytes() const;
  bool IsAheadOfParts(const wire::Message& message);

  void SendOn(wire::Message&& envelope, Payload& payload);
  void Arrive(wire::Message&& envelope, Payload& payload);
  void LeaveNoMap(wire::Message&& envelope, Payload& payload);
  void SendByMap(wire::Message&& envelope, Payload& payload);
  void SendTo(const std::string& node, uint64_t epoch, wire::Message&& envelope, Payload& payload);
  void Deliver(wire::Message&& envelope, Payload& payload);
  // Where what comes for this epoch goes on to. Nothing if it stays here.
  std::optional<storage::Partition::Handover> NextAfter(const storage::Partition& partition,
                                                        uint64_t epoch) const;

  void StepSwitch(uint32_t number, Wakeup& wakeup);
  void StepQueues(Wakeup& wakeup);

  PartitionContext& context_;
  std::map<QueueKey, HoldingQueue> queues_;
  std::map<uint32_t, ResendTimer> markers_;
  // The bytes that this node has passed on for the partition that is draining.
  uint64_t passed_on_in_drain_ = 0;
  // HeldBytes() when a relay's calls began to pass the limits for a stopped partition.
  std::optional<uint64_t> held_before_relayed_;
  Millis next_sweep_ = 0;
};

}  // namespace waybill::core
