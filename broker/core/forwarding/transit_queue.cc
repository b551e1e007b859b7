#include "broker/core/forwarding/transit_queue.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/trail.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue_loader.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/features.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

constexpr Millis kUpgradeCheckInterval = 500;

// Tells the caller that a reply cannot come, so that it does not wait for ever.
wire::Message FailureInPlaceOf(wire::Message response, const absl::Status& why) {
  const wire::Status error = wire::Encode(
      absl::Status(why.code(), absl::StrCat("the reply is too large: ", why.message())), wire::RAN);
  if (response.has_request_status()) {
    *response.mutable_request_status() = error;
    return response;
  }
  wire::Result result;
  *result.mutable_id() = response.parent();
  *result.mutable_error() = error;
  response.set_payload(result.SerializeAsString());
  return response;
}

}  // namespace

TransitQueue::TransitQueue(const Deps& deps, TransitIndex& index, QueueId id,
                           const records::SavedQueue& saved)
    : QueueOwner(deps.scheduler),
      deps_(deps),
      index_(index),
      queue_(deps.queues, *this, std::move(id), saved) {
  // A lane keeps its order by itself.
  queue_.SetOnePerKey(false);
  for (const records::SavedShipment& shipment : saved.shipments)
    AddLane(shipment.lane, shipment.neighbour).Restore(shipment.sequence);
}

TransitQueue::~TransitQueue() {
  for (const auto& [id, lane] : lanes_) index_.lane_owners.erase(id);
}

LinkSender& TransitQueue::AddLane(uint64_t id, const std::string& neighbour) {
  const Queue::Deps& shared = deps_.queues;
  index_.lane_owners[id] = this;
  return lanes_
      .try_emplace(
          id, LinkSender::Deps{shared.settings, shared.now, shared.effects, shared.alarms, queue_, *this},
          neighbour, id)
      .first->second;
}

const std::string& TransitQueue::NextHop() const {
  return deps_.network.routing_table().NextHop(queue_.id().node, queue_.id().is_pinned());
}

bool TransitQueue::is_idle() const {
  return queue_.empty() && !queue_.is_paused() &&
         std::ranges::all_of(lanes_, [](const auto& lane) { return lane.second.empty(); });
}

absl::Status TransitQueue::CheckRoom() const {
  const Settings& settings = deps_.queues.settings;
  // When paths change, two nodes can each hold shipments for the other. If those filled their quotas, neither
  // could ever take the other's.
  uint64_t limit = settings.transit_bytes;
  for (const auto& [id, lane] : lanes_) {
    if (lane.is_held_back() && lane.neighbour() != NextHop()) limit += lane.unconfirmed_weight();
  }
  if (queue_.counters().quota_bytes() < limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("node \"", settings.node, "\" holds its limit of ",
                                                   settings.transit_bytes, " bytes for ", queue_.name(),
                                                   " (transit_size)"));
}

void TransitQueue::DescribeWait(const Queue& /*queue*/, admin::MessageReport& report) const {
  report.set_next_node(NextHop());
  if (report.next_node().empty()) return report.set_state(admin::MessageReport::NO_PATH);
  DescribeShipment(report);
  if (report.state() == admin::MessageReport::IN_TRANSIT) report.set_state(admin::MessageReport::QUEUED);
  if (waits_for_upgrade_) {
    report.set_waiting_for(
        absl::StrCat("an upgrade of node \"", queue_.id().node,
                     "\", whose release cannot store the replies of the first call in this queue"));
  }
}

void TransitQueue::DescribeShipment(admin::MessageReport& report) const {
  for (const auto& [id, lane] : lanes_) {
    if (lane.empty()) continue;
    if (report.next_node().empty()) report.set_next_node(lane.neighbour());
    if (lane.is_held_back() && lane.neighbour() == report.next_node())
      report.set_waiting_for(
          absl::StrCat("room on node \"", lane.neighbour(), "\", whose queue or disk is full"));
  }
  const bool up = deps_.network.links().FindUp(report.next_node()) != nullptr;
  report.set_state(up ? admin::MessageReport::IN_TRANSIT : admin::MessageReport::LINK_DOWN);
}

void TransitQueue::OnLanding(const Link& link, const wire::Landing& landing) {
  LinkSender& lane = lanes_.at(landing.lane());
  if (lane.neighbour() == link.node) lane.OnLanding(landing);
  Schedule();
}

void TransitQueue::OnLinkDown(const Link& link) {
  for (auto& [id, lane] : lanes_) {
    if (lane.neighbour() == link.node) lane.OnLinkDown();
  }
}

void TransitQueue::StepLanes(Wakeup& wakeup) {
  Links& links = deps_.network.links();
  for (auto entry = lanes_.begin(); entry != lanes_.end();) {
    LinkSender& lane = entry->second;
    if (links.Find(lane.neighbour()) == nullptr) {
      lane.GiveUp(absl::FailedPreconditionError(
          absl::StrCat("the link to node \"", lane.neighbour(),
                       "\" was removed while the message was on it; it may have arrived")));
    }
    Link* link = links.FindUp(lane.neighbour());
    if (link != nullptr && !lane.empty()) deps_.network.SendAdverts(*link);
    lane.Step(link, wakeup);
    if (lane.is_open() || !lane.empty()) {
      ++entry;
    } else {
      index_.lane_owners.erase(entry->first);
      entry = lanes_.erase(entry);
    }
  }
}

LinkSender* TransitQueue::LaneTo(const std::string& neighbour) {
  for (auto& [id, lane] : lanes_) {
    if (lane.is_open() && lane.neighbour() == neighbour) return &lane;
  }
  return nullptr;
}

Link* TransitQueue::OpenLink() {
  Link* link = deps_.network.links().FindUp(NextHop());
  if (link == nullptr) return nullptr;
  const LinkSender* own = LaneTo(link->node);
  if (own != nullptr && !own->has_credit()) return nullptr;
  // Messages on another lane are older, and must be confirmed first.
  const bool would_overtake = std::ranges::any_of(lanes_, [&](const auto& entry) {
    const LinkSender& lane = entry.second;
    return &lane != own && !lane.empty() && (queue_.id().is_pinned() || lane.neighbour() == link->node);
  });
  return would_overtake ? nullptr : link;
}

void TransitQueue::Step(Wakeup& wakeup) {
  using Demand = QueueLoader::Demand;
  StepLanes(wakeup);
  const bool carries_events = queue_.id().kind == storage::Queue::EVENTS;
  const bool stranded = carries_events && NextHop().empty();
  if (stranded) RouteAgain();
  const bool can_ship = OpenLink() != nullptr;
  // Stamping waits for the commit, so that a shipment takes all that has gathered by then.
  waits_for_upgrade_ = can_ship && NextToShip() != queue_.Front();
  if (waits_for_upgrade_) wakeup.AtSteady(deps_.queues.now.steady + kUpgradeCheckInterval);
  if (can_ship && NextToShip() != nullptr) SchedulePrepareCommit();
  const bool link_is_up = deps_.network.links().FindUp(NextHop()) != nullptr;
  queue_.Step((can_ship && !waits_for_upgrade_) || stranded ? Demand::kStarving
              : link_is_up                                  ? Demand::kSteady
                                                            : Demand::kNone,
              wakeup);

  if (carries_events) deps_.network.SetQueueFull(queue_.name(), !CheckRoom().ok());
  if (is_idle() && index_.idle_since.insert_or_assign(queue_.name(), deps_.queues.now.steady).second)
    index_.sweeper.Schedule();
}

// The neighbour that these events were to pass is gone, but their subscribers may have other paths.
void TransitQueue::RouteAgain() {
  while (Entry* entry = queue_.Front()) {
    records::QueuedMessage event = queue_.Withdraw(*entry);
    deps_.queues.payloads.Release(event);
    deps_.pending_sends.Add(wire::Message(event.envelope()),
                            std::make_shared<Payload>(event.content.payload()));
  }
}

// A neighbour's profile follows its handshake at once. Of a node further on, the next one may know more.
Entry* TransitQueue::NextToShip() {
  Entry* entry = queue_.Front();
  if (entry == nullptr || !entry->envelope().stores_replies()) return entry;
  const auto& profiles = deps_.network.adverts().profiles();
  const auto profile = profiles.find(queue_.id().node);
  const bool may_go = profile == profiles.end()
                          ? NextHop() != queue_.id().node
                          : wire::HasFeature(profile->second, wire::kStoredRepliesFeature);
  return may_go ? entry : nullptr;
}

Entry* TransitQueue::TakeNextFor(const Link& link) {
  while (Entry* entry = NextToShip()) {
    queue_.Take(*entry);
    queue_.CountStart(*entry);
    absl::Status fits = CheckHops(entry->envelope(), deps_.queues.settings);
    if (const size_t size = entry->content.payload().size();
        size > link.max_message_bytes + wire::kWrappingBytes) {
      fits =
          absl::FailedPreconditionError(absl::StrCat("the payload has ", size, " bytes, and node \"",
                                                     link.node, "\" takes at most ", link.max_message_bytes));
      if (IsResponse(entry->envelope())) deps_.pending_sends.Add(FailureInPlaceOf(entry->envelope(), fits));
    }
    if (fits.ok()) return entry;
    *entry->state.mutable_last_error() = wire::Encode(fits, wire::DID_NOT_RUN);
    queue_.DeadLetter(*entry, admin::MessageReport::UNROUTABLE);
  }
  return nullptr;
}

void TransitQueue::PrepareCommit() {
  for (Link* link = OpenLink(); link != nullptr && NextToShip() != nullptr; link = OpenLink()) {
    LinkSender* lane = LaneTo(link->node);
    (lane != nullptr ? *lane : AddLane(deps_.random(), link->node)).Stamp([&] { return TakeNextFor(*link); });
  }
  if (!waits_for_upgrade_ && OpenLink() != nullptr && queue_.Front() != nullptr) Schedule();
  queue_.PrepareCommit();
}

}  // namespace waybill::core
