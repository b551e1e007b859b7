#include "broker/core/network/link_lane.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/network/trail.h"

namespace waybill::core {
namespace {

// A lane's credit.
constexpr size_t kMaxShipments = 64;
constexpr size_t kMaxWeight = 8 * kMiB;
// A shipment is closed once it has this much.
constexpr size_t kShipmentWeight = kMiB / 2;
constexpr Millis kProbePause = 200;

}  // namespace

bool LinkLane::has_credit() const {
  if (held_back_ || !open_) return false;
  return empty() || (shipments_.size() < kMaxShipments && weight_ < kMaxWeight &&
                     commons_.cached_bytes < commons_.settings.cache_bytes);
}

size_t LinkLane::largest_payload() const {
  size_t largest = 0;
  for (const Shipment& shipment : shipments_) {
    for (const Queue::Cargo& cargo : shipment.cargo)
      largest = std::max(largest, cargo.stored.message().payload().size());
  }
  return largest;
}

std::string LinkLane::LocationOf(const Shipment& shipment) const {
  return records::ShippedKey(queue_.name(), neighbour_, id_, shipment.sequence);
}

void LinkLane::Restore(const records::Record& record, uint64_t sequence) {
  if (std::exchange(open_, false)) confirmed_ = sequence - 1;
  Shipment shipment{.sequence = sequence, .index_keys = record.index_keys};
  for (const storage::Stored& stored : record.messages) {
    shipment.weight += wire::Weight(stored.message());
    shipment.cargo.push_back({stored, /*on_disk=*/true});
  }
  Keep(std::move(shipment));
}

// A shipment of transient messages alone is written too, empty, so that a restart leaves no gap.
void LinkLane::Stamp(absl::FunctionRef<std::optional<Queue::Cargo>()> next) {
  Shipment shipment{.sequence = confirmed_ + shipments_.size() + 1};
  records::RunWriter writer;
  while (shipment.weight < kShipmentWeight) {
    std::optional<Queue::Cargo> cargo = next();
    if (!cargo) break;
    NoteDeparture(*cargo->stored.mutable_message(), commons_);
    cargo->stored.set_next_node(neighbour_);
    if (cargo->on_disk) writer.Add(cargo->stored);
    shipment.weight += wire::Weight(cargo->stored.message());
    shipment.cargo.push_back(*std::move(cargo));
  }
  if (shipment.cargo.empty()) return;
  shipment.index_keys = writer.Write(LocationOf(shipment), commons_.effects.writes);
  Keep(std::move(shipment));
}

void LinkLane::Keep(Shipment shipment) {
  weight_ += shipment.weight;
  commons_.cached_bytes += shipment.weight;
  shipments_.push_back(std::move(shipment));
}

LinkLane::Shipment LinkLane::Release() {
  Shipment shipment = std::move(shipments_.front());
  shipments_.pop_front();
  confirmed_ = shipment.sequence;
  if (sent_ > 0) --sent_;
  weight_ -= shipment.weight;
  commons_.cached_bytes -= shipment.weight;
  records::EraseRun(LocationOf(shipment), shipment.index_keys, commons_.effects.writes);
  return shipment;
}

wire::Shipment& LinkLane::Send(const Link& link, const Shipment& shipment, size_t bytes) const {
  wire::Shipment& sent = *commons_.effects.held.To(link.connection, bytes).add_shipments();
  sent.set_lane(id_);
  sent.set_sequence(shipment.sequence);
  sent.set_confirmed(confirmed_);
  return sent;
}

void LinkLane::Transmit(const Link& link, Wake& wake) {
  for (; !held_back_ && sent_ < shipments_.size(); ++sent_) {
    const Shipment& shipment = shipments_[sent_];
    wire::Shipment& sent = Send(link, shipment, shipment.weight);
    for (const Queue::Cargo& cargo : shipment.cargo) *sent.add_messages() = cargo.stored.message();
  }
  if (next_probe_ > commons_.now.steady) return wake.AtSteady(next_probe_);
  next_probe_ = kNever;
  const Shipment& refused = shipments_.front();
  wire::Shipment& probe = Send(link, refused, 0);
  probe.set_probe(true);
  *probe.add_messages() = refused.cargo.front().stored.message();
  probe.mutable_messages(0)->clear_payload();
}

void LinkLane::OnLanding(const wire::Landing& landing) {
  if (landing.had_lost()) {
    commons_.Alarm(absl::StrCat("node \"", neighbour_,
                                "\" has lost messages that it had confirmed; was it wiped or restored?"));
  }
  while (!empty() && shipments_.front().sequence <= landing.sequence()) {
    for (Queue::Cargo& cargo : Release().cargo) queue_.EndShipped(cargo);
  }
  const bool still_full =
      landing.room() == wire::Landing::FULL && !empty() && !shipments_.front().cargo.empty();
  if (still_full) {
    held_back_ = true;
    sent_ = 0;
    next_probe_ = commons_.now.steady + kProbePause;
  } else if (held_back_) {
    OnLinkDown();
  }
}

void LinkLane::OnLinkDown() {
  sent_ = 0;
  held_back_ = false;
  next_probe_ = kNever;
}

void LinkLane::GiveUp(const absl::Status& why) {
  open_ = false;
  OnLinkDown();
  while (!empty()) {
    for (Queue::Cargo& cargo : Release().cargo)
      queue_.BuryShipped(cargo, wire::Encode(why, wire::MAY_HAVE_RUN));
  }
}

}  // namespace waybill::core
