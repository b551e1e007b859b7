#include "broker/core/forwarding/link_sender.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/common/trail.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/list_writer.h"
#include "broker/storage/records/message_reader.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// How much of a lane may be unconfirmed.
constexpr size_t kMaxShipments = 64;
constexpr uint64_t kMaxUnconfirmedWeight = 8 * kMiB;
// A shipment is closed once it has this much.
constexpr size_t kShipmentWeight = kMiB / 2;
constexpr Millis kProbeInterval = 200;

}  // namespace

bool LinkSender::has_credit() const {
  if (held_back_ || !open_ || !loaded_) return false;
  return empty() || (shipments_.size() < kMaxShipments &&
                     weight_ < std::min(kMaxUnconfirmedWeight, deps_.queue.entries().cache().limit()));
}

std::string LinkSender::LocationOf(const Shipment& shipment) const {
  return records::ShippedKey(deps_.queue.name(), neighbour_, lane_, shipment.sequence);
}

void LinkSender::Restore(uint64_t sequence) {
  if (std::exchange(open_, false)) confirmed_ = sequence - 1;
  shipments_.push_back({.sequence = sequence});
  loaded_ = false;
}

// The stored message does not change, so this is applied again whenever it is read back.
void LinkSender::RecordDepartureOf(Entry& entry) const {
  const Millis departed = entry.state.departed_at_ms();
  if (departed == 0) return;
  entry.content = entry.content.With(
      [&](wire::Message& envelope) { RecordDeparture(envelope, deps_.settings, departed); });
}

// A shipment of transient messages alone is written too, empty, so that a restart leaves no gap.
void LinkSender::Stamp(absl::FunctionRef<Entry*()> next) {
  Shipment shipment{.sequence = confirmed_ + shipments_.size() + 1};
  while (Entry* entry = shipment.weight < kShipmentWeight ? next() : nullptr) {
    entry->state.set_next_node(neighbour_);
    entry->state.set_departed_at_ms(deps_.now.wall);
    RecordDepartureOf(*entry);
    shipment.weight += entry->weight;
    shipment.entries.push_back(entry);
  }
  if (shipment.entries.empty()) return;
  shipment.index_keys = deps_.queue.WriteShipment(LocationOf(shipment), shipment.entries);
  weight_ += shipment.weight;
  shipments_.push_back(std::move(shipment));
}

void LinkSender::Load() {
  if (std::exchange(loading_, true)) return;
  std::vector<std::string> locations;
  locations.reserve(shipments_.size());
  for (const Shipment& shipment : shipments_) locations.push_back(LocationOf(shipment));
  deps_.effects.ReadThen(
      deps_.owner.lifetime(),
      [locations = std::move(locations)](records::MessageReader& reader) {
        Pages pages;
        for (const std::string& location : locations)
          pages.push_back(reader.ReadMessages(records::Range::Under(location)));
        return pages;
      },
      [this](Pages& pages) { OnLoaded(pages); });
}

// No shipment is added or erased while the lane is not loaded.
void LinkSender::OnLoaded(Pages& pages) {
  weight_ = 0;
  for (size_t i = 0; i < pages.size(); ++i) {
    Shipment& shipment = shipments_[i];
    shipment.index_keys.clear();
    for (records::FoundMessage& found : pages[i].items) {
      std::ranges::copy(found.index_keys, std::back_inserter(shipment.index_keys));
      if (Entry* entry = deps_.queue.LoadIfAbsent(found))
        entry->lost ? deps_.queue.DropLost(*entry) : RecordDepartureOf(*shipment.entries.emplace_back(entry));
    }
    std::ranges::sort(shipment.entries, {}, &Entry::position);
    shipment.weight = 0;
    for (const Entry* entry : shipment.entries) shipment.weight += entry->weight;
    weight_ += shipment.weight;
  }
  loaded_ = true;
  loading_ = false;
  deps_.owner.Schedule();
}

void LinkSender::Unload() {
  if (empty() || !std::exchange(loaded_, false)) return;
  for (Shipment& shipment : shipments_) {
    for (Entry* entry : std::exchange(shipment.entries, {}))
      entry->is_stored() ? deps_.queue.Unload(*entry) : shipment.entries.push_back(entry);
  }
}

void LinkSender::Step(const Link* link, Wakeup& wakeup) {
  const bool can_send = link != nullptr && !held_back_;
  if (loaded_ && can_send && !FitsThrough(*link)) {
    GiveUp(absl::FailedPreconditionError(absl::StrCat(
        "node \"", neighbour_,
        "\" lowered its size limit while the message was on its way there; it may have arrived")));
  }
  if (loaded_) FinishLanded();
  if (empty()) return;
  if (can_send || !given_up_.ok() || landed_ > confirmed_) return loaded_ ? Transmit(*link) : Load();
  Unload();
  if (link != nullptr) Probe(*link, wakeup);
}

bool LinkSender::FitsThrough(const Link& link) const {
  const auto fits = [&](const Entry* entry) {
    return entry->content.payload().size() <= link.max_message_bytes + wire::kWrappingBytes;
  };
  return std::all_of(shipments_.begin() + sent_, shipments_.end(),
                     [&](const Shipment& shipment) { return std::ranges::all_of(shipment.entries, fits); });
}

wire::Shipment LinkSender::FieldsOf(const Shipment& shipment) const {
  wire::Shipment fields;
  fields.set_lane(lane_);
  fields.set_sequence(shipment.sequence);
  fields.set_confirmed(confirmed_);
  return fields;
}

void LinkSender::Transmit(const Link& link) {
  for (; sent_ < shipments_.size(); ++sent_) {
    std::vector<records::EncodedMessage> messages;
    messages.reserve(shipments_[sent_].entries.size());
    for (const Entry* entry : shipments_[sent_].entries) messages.push_back(entry->content);
    deps_.effects.after_commit.AddShipment(link.connection, FieldsOf(shipments_[sent_]), messages);
  }
}

void LinkSender::Probe(const Link& link, Wakeup& wakeup) {
  if (next_probe_ > deps_.now.steady) return wakeup.AtSteady(next_probe_);
  next_probe_ = kNever;
  wire::Shipment probe = FieldsOf(shipments_.front());
  probe.set_probe(true);
  *probe.add_messages() = probe_;
  deps_.effects.after_commit.AddShipment(link.connection, probe, {});
}

LinkSender::Shipment LinkSender::EraseFirst() {
  Shipment shipment = std::move(shipments_.front());
  shipments_.pop_front();
  confirmed_ = shipment.sequence;
  if (sent_ > 0) --sent_;
  weight_ -= shipment.weight;
  records::EraseList(LocationOf(shipment), shipment.index_keys, deps_.effects.writes);
  return shipment;
}

void LinkSender::FinishLanded() {
  while (!empty() && shipments_.front().sequence <= landed_) {
    for (Entry* entry : EraseFirst().entries) deps_.queue.End(*entry, admin::MessageReport::FORWARDED);
  }
  landed_ = std::min(landed_, confirmed_);
  while (!empty() && !given_up_.ok()) {
    for (Entry* entry : EraseFirst().entries) {
      *entry->state.mutable_last_error() = wire::Encode(given_up_, wire::MAY_HAVE_RUN);
      deps_.queue.DeadLetter(*entry, admin::MessageReport::UNROUTABLE);
    }
  }
}

void LinkSender::OnLanding(const wire::Landing& landing) {
  if (landing.had_lost()) {
    deps_.alarms.Raise(absl::StrCat("node \"", neighbour_,
                                    "\" has lost messages that it had confirmed; was it wiped or restored?"));
  }
  landed_ = std::max(landed_, landing.sequence());
  if (loaded_) FinishLanded();
  if (landing.room() != wire::Landing::FULL || empty()) {
    if (held_back_) OnLinkDown();
    return;
  }
  if (loaded_ && !shipments_.front().entries.empty()) probe_ = shipments_.front().entries.front()->envelope();
  held_back_ = probe_.has_id();
  sent_ = 0;
  next_probe_ = deps_.now.steady + kProbeInterval;
}

void LinkSender::OnLinkDown() {
  sent_ = 0;
  held_back_ = false;
  next_probe_ = kNever;
}

void LinkSender::GiveUp(const absl::Status& why) {
  open_ = false;
  given_up_ = why;
  OnLinkDown();
}

}  // namespace waybill::core
