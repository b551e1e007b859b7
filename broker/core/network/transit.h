#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "broker/core/calls/mailbag.h"
#include "broker/core/network/link_lane.h"
#include "broker/core/network/network.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// The messages that wait on this node for one destination elsewhere, and the lanes that carry them off.
// Each destination has its own, so that one that is full or offline stalls no other.
class Transit final : public Task {
 public:
  // A transit's name says all about it.
  static std::string NameFor(const std::string& destination, const wire::Message& message);
  static std::string NameForEvents(const std::string& neighbour) { return "events/" + neighbour; }
  static bool IsName(std::string_view queue) { return queue.find_first_of("@/") != std::string_view::npos; }

  struct Parts {
    Commons& commons;
    Network& network;
    Endings& endings;
    Mailbag& mailbag;
    // The transit that each lane belongs to.
    std::map<uint64_t, Transit*>& lane_owners;
  };

  Transit(const Parts& parts, const std::string& name, const records::SavedQueue& saved);

  Queue& queue() { return queue_; }
  const Queue& queue() const { return queue_; }
  // Empty if no path is known.
  const std::string& NextHop() const;
  // RESOURCE_EXHAUSTED if it holds its quota.
  absl::Status CheckRoom() const;

  void OnLanding(const Link& link, const wire::Landing& landing);
  void OnLinkUp(const Link& link, wire::Roster& roster);
  void OnLinkDown(const Link& link);

 private:
  void Step(Wake& wake) override;
  void Seal() override;

  LinkLane& AddLane(uint64_t id, const std::string& neighbour);
  void DropDeadLanes();
  // The link on which new shipments may leave now, or null.
  Link* OpenLink();
  LinkLane* LaneTo(const std::string& neighbour);
  std::optional<Queue::Cargo> NextCargo(const Link& link);
  void Resort();

  Commons& commons_;
  const Parts parts_;
  const bool carries_events_;
  // Whether its messages keep to the declared path, and so to their order.
  const bool pinned_;
  const std::string node_;
  Queue queue_;
  std::map<uint64_t, LinkLane> lanes_;
};

}  // namespace waybill::core
