#include "broker/core/network/dock.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/network/trail.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"

namespace waybill::core {

absl::Status CheckForeign(const wire::Message& message) {
  absl::Status status = Address(message.destination()).Check();
  status.Update(wire::CheckName("node", message.id().node()));
  status.Update(wire::CheckName("application", message.source()));
  status.Update(wire::CheckMessage(message, message.rule(), UINT64_MAX));
  for (const std::string& subscriber : message.subscribers()) status.Update(Address(subscriber).Check());
  return status;
}

absl::Status CheckSpeaksFor(const Link& link, const wire::Id& id) {
  if (!link.leaf || id.node() == link.node) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "node \"", link.node, "\" is a leaf, and may not speak for node ", wire::Quoted(id.node())));
}

absl::Status Dock::OnShipment(const Link& link, wire::Shipment& shipment) {
  for (const wire::Message& message : shipment.messages()) {
    if (absl::Status valid = CheckForeign(message); !valid.ok()) return valid;
    if (message.rule() == wire::DIRECT) return absl::InvalidArgumentError("a direct call in a shipment");
  }
  uint64_t& mark = marks_[link.node][shipment.lane()];
  wire::Landing landing;
  landing.set_lane(shipment.lane());
  if (shipment.confirmed() > mark) {
    commons_.Alarm(
        absl::StrCat("this node has lost messages that it had confirmed to node \"", link.node, "\""));
    landing.set_had_lost(true);
    mark = shipment.confirmed();
  }
  if (shipment.sequence() > mark + 1) return absl::OkStatus();

  const bool is_next = shipment.sequence() == mark + 1;
  const bool has_room = !is_next || shipment.messages().empty() || post_.HasRoomFor(shipment.messages(0));
  if (is_next && has_room && !shipment.probe()) {
    for (wire::Message& message : *shipment.mutable_messages()) Land(link, std::move(message));
    landing.set_sequence(++mark);
    commons_.effects.Put(records::LinkMarkKey(link.node, shipment.lane()), landing);
  } else {
    landing.set_sequence(mark);
    if (!has_room || shipment.probe()) landing.set_room(has_room ? wire::Landing::FREE : wire::Landing::FULL);
  }
  *commons_.effects.held.To(link.connection).add_landings() = std::move(landing);
  return absl::OkStatus();
}

void Dock::Land(const Link& link, wire::Message&& message) {
  NoteArrival(message, commons_);
  if (const absl::Status own = CheckSpeaksFor(link, message.id()); !own.ok()) {
    // Under its true origin, so that neither the dead letter's answer nor a retry goes out in another's name.
    message.mutable_id()->set_node(link.node);
    return post_.Bury(std::move(message), own);
  }
  // It was due when it left, and a slower clock here must not let later messages pass it.
  message.clear_due_at_ms();
  const absl::Status fits =
      wire::CheckPayloadSize(message.payload().size(), commons_.settings.max_message_bytes);
  if (fits.ok() || message.source() == wire::kBrokerName) return post_.Forward(std::move(message));
  post_.Bury(std::move(message), fits);
}

void Dock::OnRoster(const Link& link, const wire::Roster& roster) {
  const std::set<uint64_t> live(roster.lanes().begin(), roster.lanes().end());
  std::erase_if(marks_[link.node], [&](const auto& mark) {
    if (live.contains(mark.first)) return false;
    commons_.effects.Erase(records::LinkMarkKey(link.node, mark.first));
    return true;
  });
}

}  // namespace waybill::core
