#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/core/topology/links.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/reader.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The sending end of a lane between brokers: the shipments of one queue to one neighbour. Each is on disk
// under its stamp from before it is sent until the neighbour confirms it.
//
// Their messages are in memory only while they can be sent. So a link that is down, or a destination that is
// full, takes no memory.
class LinkSender {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Alarms& alarms;
    Queue& queue;
    Task& owner;
  };

  LinkSender(const Deps& deps, std::string neighbour, uint64_t lane)
      : deps_(deps), neighbour_(std::move(neighbour)), lane_(lane) {}

  const std::string& neighbour() const { return neighbour_; }
  bool empty() const { return shipments_.empty(); }
  // A lane from before a restart only finishes what it has.
  bool is_open() const { return open_; }
  // Whether the neighbour has said that it has no room.
  bool is_held_back() const { return held_back_; }
  uint64_t unconfirmed_weight() const { return weight_; }
  bool has_credit() const;

  // Takes up a shipment from before a restart. They come in order.
  void Restore(uint64_t sequence);
  // Makes a shipment of the messages that `next` takes from the queue, as many as one holds.
  void Stamp(absl::FunctionRef<Entry*()> next);

  // Sends what has not been sent on this connection, or probes while the neighbour has no room. `link` is
  // null while it is down.
  void Step(const Link* link, Wakeup& wakeup);
  void OnLanding(const wire::Landing& landing);
  void OnLinkDown();
  // Makes dead letters of all it holds, since it cannot be known whether they arrived.
  void GiveUp(const absl::Status& why);

 private:
  struct Shipment {
    uint64_t sequence = 0;
    // Only the transient ones, while the lane is not loaded.
    std::vector<Entry*> entries{};
    std::vector<std::string> index_keys{};
    size_t weight = 0;
  };
  using Pages = std::vector<records::Page<records::FoundMessage>>;

  std::string LocationOf(const Shipment& shipment) const;
  void RecordDepartureOf(Entry& entry) const;
  void Load();
  void OnLoaded(Pages& pages);
  void Unload();
  bool FitsThrough(const Link& link) const;
  void Transmit(const Link& link);
  void Probe(const Link& link, Wakeup& wakeup);
  wire::Shipment FieldsOf(const Shipment& shipment) const;
  void FinishLanded();
  Shipment EraseFirst();

  const Deps deps_;
  const std::string neighbour_;
  const uint64_t lane_;
  bool open_ = true;
  // The last shipment that has been erased, and the last that the neighbour has confirmed.
  uint64_t confirmed_ = 0;
  uint64_t landed_ = 0;
  std::deque<Shipment> shipments_;
  size_t weight_ = 0;
  bool loaded_ = true;
  bool loading_ = false;
  // How many of the shipments are on the present connection.
  size_t sent_ = 0;
  bool held_back_ = false;
  Millis next_probe_ = kNever;
  // The first message that was refused, without its payload.
  wire::Message probe_;
  absl::Status given_up_;
};

}  // namespace waybill::core
