#include "broker/core/protocol/link_receiver.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "broker/core/common/peer_checks.h"
#include "broker/core/common/trail.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/topology/link_totals.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {

absl::Status CheckLeafOwns(const Link& link, const wire::Id& id) {
  if (!link.leaf || id.node() == link.node) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "node \"", link.node, "\" is a leaf, and may not speak for node ", wire::Quoted(id.node())));
}

bool LinkReceiver::IsResultFromLeaf(const Link& link, const wire::Message& message) const {
  return link.leaf && message.carries_result() && message.parent().node() == deps_.settings.node;
}

absl::Status LinkReceiver::OnShipment(const Link& link, wire::Shipment& shipment) {
  bool needs_reads = false;
  for (wire::Message& message : *shipment.mutable_messages()) {
    message.clear_routed_to();
    if (link.leaf || !message.has_partition()) message.clear_run();
    if (!link.leaf) UnwrapRelayedUndo(message, deps_.settings.node);
    if (absl::Status valid = CheckPeerMessage(message); !valid.ok()) return valid;
    if (message.rule() == wire::DIRECT) return absl::InvalidArgumentError("a direct call in a shipment");
    needs_reads |= UndoRecords::NeedsRoute(message) || IsResultFromLeaf(link, message);
  }
  Arrival arrival{std::move(shipment)};
  InputBuffer<Arrival>& waiting = waiting_[link.connection];
  if (!needs_reads && waiting.empty()) {
    Take(link, arrival);
    return absl::OkStatus();
  }
  deps_.effects.pending_bytes += arrival.shipment.ByteSizeLong();
  if (needs_reads) {
    waiting.AddAndRead(
        std::move(arrival), deps_.effects,
        [&](Arrival& added, const std::weak_ptr<void>& owner) { StartReads(link, added, owner); },
        [this, connection = link.connection] { TakeReady(connection); });
  } else {
    waiting.Add(std::move(arrival));
  }
  return absl::OkStatus();
}

void LinkReceiver::StartReads(const Link& link, Arrival& arrival, const std::weak_ptr<void>& owner) {
  for (int i = 0; i < arrival.shipment.messages_size(); ++i) {
    wire::Message& message = *arrival.shipment.mutable_messages(i);
    if (UndoRecords::NeedsRoute(message)) deps_.undo_records.LookUpRoute(owner, message);
    if (!IsResultFromLeaf(link, message)) continue;
    deps_.effects.ReadThen(
        owner,
        [id = message.parent()](records::MessageReader& reader) {
          CallRecord call{reader.Get<storage::Retained>(records::ResultKey(id))};
          if (reader.Peek(call.record) == nullptr)
            call.is_queued_here = std::ranges::any_of(reader.Locate(id, /*with_payloads=*/false), IsWaiting);
          return call;
        },
        [&arrival, i](CallRecord& call) { arrival.calls.emplace(i, std::move(call)); });
  }
}

void LinkReceiver::TakeReady(ConnectionId connection) {
  const Link& link = *deps_.network.links().FindUp(connection);
  while (std::optional<Arrival> arrival = waiting_.at(connection).TakeReady()) Take(link, *arrival);
}

void LinkReceiver::Take(const Link& link, Arrival& arrival) {
  wire::Shipment& shipment = arrival.shipment;
  uint64_t& mark = marks_[link.node][shipment.lane()];
  wire::Landing landing;
  landing.set_lane(shipment.lane());
  if (shipment.confirmed() > mark) {
    deps_.alarms.Raise(
        absl::StrCat("this node has lost messages that it had confirmed to node \"", link.node, "\""));
    landing.set_had_lost(true);
    mark = shipment.confirmed();
  }
  if (shipment.sequence() > mark + 1) return;

  LinkTotals& totals = deps_.network.totals();
  const bool is_next = shipment.sequence() == mark + 1;
  const bool has_room =
      !is_next || shipment.messages().empty() || deps_.router.HasRoomFor(shipment.messages(0));
  if (is_next && has_room && !shipment.probe()) {
    for (int i = 0; i < shipment.messages_size(); ++i) {
      if (MayAnswer(link, arrival, i)) Accept(link, std::move(*shipment.mutable_messages(i)));
    }
    landing.set_sequence(++mark);
    deps_.effects.Put(records::LinkMarkKey(link.node, shipment.lane()), landing);
    totals.RaiseReceived(link.node, totals.Of(link.node).received() + 1);
  } else {
    landing.set_sequence(mark);
    if (!has_room || shipment.probe()) landing.set_room(has_room ? wire::Landing::FREE : wire::Landing::FULL);
  }
  landing.set_total(totals.Of(link.node).received());
  *deps_.effects.after_commit.To(link.connection).add_landings() = std::move(landing);
}

// A leaf may not answer a call that stayed here or went to another leaf. It may answer one that went to any
// other node, which may have routed the call to it.
bool LinkReceiver::MayAnswer(const Link& link, Arrival& arrival, int index) {
  const auto found = arrival.calls.find(index);
  if (found == arrival.calls.end()) return true;
  const storage::Retained* record = found->second.record.Current(deps_.effects.writes);
  const std::string& node = record != nullptr              ? record->sent_to()
                            : found->second.is_queued_here ? deps_.settings.node
                                                           : link.node;
  const Link* other = deps_.network.links().Find(node);
  if (node == link.node || (node != deps_.settings.node && (other == nullptr || !other->leaf))) return true;
  deps_.refusals.Warn(absl::StrCat("ignored a result from the leaf \"", link.node, "\" for call ",
                                   wire::IdText(arrival.shipment.messages(index).parent()), ", which node \"",
                                   node, "\" answers"));
  return false;
}

void LinkReceiver::Accept(const Link& link, wire::Message&& message) {
  RecordArrival(message, deps_.settings, deps_.now.wall);
  if (const absl::Status own = CheckLeafOwns(link, message.id()); !own.ok()) {
    // The dead letter gets the leaf's name, so that neither its response nor a retry goes out in the name of
    // another node.
    message.mutable_id()->set_node(link.node);
    message.clear_undo();
    return deps_.router.DeadLetter(std::move(message), own);
  }
  if (link.leaf && message.partition().control() && !LeafMaySend(message))
    return deps_.refusals.Warn(
        absl::StrCat("ignored a change of a partition from the leaf \"", link.node, "\""));
  // It was due when it left, and a slower clock here must not let later messages pass it.
  message.clear_due_at_ms();
  const absl::Status fits =
      wire::CheckPayloadSize(message.payload().size(), deps_.settings.max_message_bytes);
  if (fits.ok() || message.source() == wire::kBrokerName) return deps_.router.Forward(std::move(message));
  deps_.router.DeadLetter(std::move(message), fits);
}

void LinkReceiver::OnRoster(const Link& link, const wire::Roster& roster) {
  const std::set<uint64_t> live(roster.lanes().begin(), roster.lanes().end());
  std::erase_if(marks_[link.node], [&](const auto& mark) {
    if (live.contains(mark.first)) return false;
    deps_.effects.Erase(records::LinkMarkKey(link.node, mark.first));
    return true;
  });
}

}  // namespace waybill::core
