#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "broker/core/network/links.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// The sending end of a lane between brokers: the shipments of one queue to one neighbour, each on disk
// under its stamp from before it is sent until it has landed.
class LinkLane {
 public:
  LinkLane(Commons& commons, Queue& queue, std::string neighbour, uint64_t id)
      : commons_(commons), queue_(queue), neighbour_(std::move(neighbour)), id_(id) {}

  const std::string& neighbour() const { return neighbour_; }
  bool empty() const { return shipments_.empty(); }
  // A lane from before a restart only finishes what it has.
  bool is_open() const { return open_; }
  bool has_credit() const;
  size_t largest_payload() const;

  // Takes up a shipment from before a restart. They come in order.
  void Restore(const records::Record& record, uint64_t sequence);
  // Stamps messages that have been taken off the queue, as many as `next` gives and a shipment holds.
  void Stamp(absl::FunctionRef<std::optional<Queue::Cargo>()> next);

  // Sends what has not been sent on this connection, or probes while the neighbour has no room.
  void Transmit(const Link& link, Wake& wake);
  void OnLanding(const wire::Landing& landing);
  void OnLinkDown();
  // Makes dead letters of all it holds, since it cannot be known whether they arrived.
  void GiveUp(const absl::Status& why);

 private:
  struct Shipment {
    uint64_t sequence = 0;
    std::vector<Queue::Cargo> cargo{};
    std::vector<std::string> index_keys{};
    size_t weight = 0;
  };

  std::string LocationOf(const Shipment& shipment) const;
  void Keep(Shipment shipment);
  Shipment Release();
  wire::Shipment& Send(const Link& link, const Shipment& shipment, size_t bytes) const;

  Commons& commons_;
  Queue& queue_;
  const std::string neighbour_;
  const uint64_t id_;
  bool open_ = true;
  uint64_t confirmed_ = 0;
  std::deque<Shipment> shipments_;
  size_t weight_ = 0;
  // How many of them are on the present connection.
  size_t sent_ = 0;
  bool held_back_ = false;
  Millis next_probe_ = kNever;
};

}  // namespace waybill::core
