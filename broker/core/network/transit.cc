#include "broker/core/network/transit.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/network/trail.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

constexpr std::string_view kKeyedSuffix = "/keyed";
constexpr std::string_view kRepliesPrefix = "replies/";
// What a message takes on disk beside its payload, so that empty ones count against a quota too.
constexpr uint64_t kBytesPerMessage = 128;

std::string NodeIn(std::string_view name) {
  const size_t at = name.find('@');
  if (at == std::string_view::npos) return std::string(name.substr(name.find('/') + 1));
  return std::string(name.substr(at + 1, name.find('/') - at - 1));
}

bool IsAnswer(const wire::Message& message) {
  return message.carries_result() || message.has_request_status();
}

// Tells the caller that a reply cannot come, so that it does not wait for ever.
wire::Message FailureInPlaceOf(wire::Message answer, const absl::Status& why) {
  const wire::Status error = wire::Encode(
      absl::Status(why.code(), absl::StrCat("the reply is too large: ", why.message())), wire::RAN);
  answer.clear_payload();
  if (answer.has_request_status()) {
    *answer.mutable_request_status() = error;
    return answer;
  }
  wire::Result result;
  *result.mutable_id() = answer.parent();
  *result.mutable_error() = error;
  answer.set_payload(result.SerializeAsString());
  return answer;
}

}  // namespace

std::string Transit::NameFor(const std::string& destination, const wire::Message& message) {
  if (message.carries_result()) return "results/" + std::string(Address(destination).node());
  if (message.has_request_status())
    return std::string(kRepliesPrefix) + std::string(Address(destination).node());
  return message.key().empty() ? destination : destination + std::string(kKeyedSuffix);
}

Transit::Transit(const Parts& parts, const std::string& name, const records::SavedQueue& saved)
    : Task(parts.commons.agenda),
      commons_(parts.commons),
      parts_(parts),
      carries_events_(name.starts_with(NameForEvents(""))),
      pinned_(carries_events_ || name.starts_with(kRepliesPrefix) ||
              (name.find('@') != std::string::npos && name.ends_with(kKeyedSuffix))),
      node_(NodeIn(name)),
      queue_(commons_, *this, parts.endings, name, saved) {
  // A lane keeps its order by itself.
  queue_.SetOnePerKey(false);
  for (const records::Record& record : saved.shipped) {
    records::KeyReader stamp(record.location);
    stamp.Name();
    const std::string neighbour(stamp.Name());
    LinkLane& lane = AddLane(stamp.Number(), neighbour);
    lane.Restore(record, stamp.Number());
  }
}

LinkLane& Transit::AddLane(uint64_t id, const std::string& neighbour) {
  parts_.lane_owners[id] = this;
  return lanes_.try_emplace(id, commons_, queue_, neighbour, id).first->second;
}

const std::string& Transit::NextHop() const { return parts_.network.atlas().NextHop(node_, pinned_); }

absl::Status Transit::CheckRoom() const {
  const uint64_t quota = commons_.settings.transit_bytes;
  if (queue_.bytes() + (queue_.messages() * kBytesPerMessage) < quota) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("node \"", commons_.settings.node,
                                                   "\" holds its limit of ", quota, " bytes for ",
                                                   queue_.name(), " (transit_size)"));
}

void Transit::OnLanding(const Link& link, const wire::Landing& landing) {
  LinkLane& lane = lanes_.at(landing.lane());
  if (lane.neighbour() == link.node) lane.OnLanding(landing);
  Stir();
}

void Transit::OnLinkUp(const Link& link, wire::Roster& roster) {
  for (auto& [id, lane] : lanes_) {
    if (lane.neighbour() != link.node) continue;
    roster.add_lanes(id);
    if (lane.largest_payload() <= link.max_message_bytes + wire::kWrappingBytes) continue;
    lane.GiveUp(absl::FailedPreconditionError(absl::StrCat(
        "node \"", link.node,
        "\" lowered its size limit while the message was on its way there; it may have arrived")));
  }
}

void Transit::OnLinkDown(const Link& link) {
  for (auto& [id, lane] : lanes_) {
    if (lane.neighbour() == link.node) lane.OnLinkDown();
  }
}

void Transit::DropDeadLanes() {
  for (auto entry = lanes_.begin(); entry != lanes_.end();) {
    LinkLane& lane = entry->second;
    if (parts_.network.links().Find(lane.neighbour()) == nullptr) {
      lane.GiveUp(absl::FailedPreconditionError(
          absl::StrCat("the link to node \"", lane.neighbour(),
                       "\" was removed while the message was on it; it may have arrived")));
    }
    if (lane.is_open() || !lane.empty()) {
      ++entry;
    } else {
      parts_.lane_owners.erase(entry->first);
      entry = lanes_.erase(entry);
    }
  }
}

LinkLane* Transit::LaneTo(const std::string& neighbour) {
  for (auto& [id, lane] : lanes_) {
    if (lane.is_open() && lane.neighbour() == neighbour) return &lane;
  }
  return nullptr;
}

Link* Transit::OpenLink() {
  Link* link = parts_.network.links().FindUp(NextHop());
  if (link == nullptr) return nullptr;
  const LinkLane* own = LaneTo(link->node);
  if (own != nullptr && !own->has_credit()) return nullptr;
  // Messages on another lane are older, and must land first.
  const bool would_overtake = std::ranges::any_of(lanes_, [&](const auto& entry) {
    const LinkLane& lane = entry.second;
    return &lane != own && !lane.empty() && (pinned_ || lane.neighbour() == link->node);
  });
  return would_overtake ? nullptr : link;
}

void Transit::Step(Wake& wake) {
  DropDeadLanes();
  for (auto& [id, lane] : lanes_) {
    Link* link = lane.empty() ? nullptr : parts_.network.links().FindUp(lane.neighbour());
    if (link == nullptr) continue;
    parts_.network.BringUpToDate(*link);
    lane.Transmit(*link, wake);
  }
  const bool stranded = carries_events_ && NextHop().empty();
  if (stranded) Resort();
  const bool can_ship = OpenLink() != nullptr;
  // Stamping waits for the commit, so that a shipment takes all that has gathered by then.
  if (can_ship && queue_.Front() != nullptr) SealLater();
  Queue::Demand demand =
      parts_.network.links().FindUp(NextHop()) == nullptr ? Queue::Demand::kNone : Queue::Demand::kSteady;
  if (can_ship || stranded) demand = Queue::Demand::kStarving;
  queue_.Step(demand, wake);
}

// The neighbour that these events were to pass is gone, but their subscribers may have other paths.
void Transit::Resort() {
  while (Entry* entry = queue_.Front()) parts_.mailbag.Add(queue_.Withdraw(*entry));
}

std::optional<Queue::Cargo> Transit::NextCargo(const Link& link) {
  while (Entry* entry = queue_.Front()) {
    const wire::Message& message = entry->message();
    absl::Status fit = CheckHops(message, commons_);
    const bool is_too_large = message.payload().size() > link.max_message_bytes + wire::kWrappingBytes;
    if (is_too_large) {
      fit = absl::FailedPreconditionError(absl::StrCat("the payload has ", message.payload().size(),
                                                       " bytes, and node \"", link.node, "\" takes at most ",
                                                       link.max_message_bytes));
    }
    Queue::Cargo cargo = queue_.Ship(*entry);
    if (fit.ok()) return cargo;
    if (is_too_large && IsAnswer(cargo.stored.message()))
      parts_.mailbag.Add(FailureInPlaceOf(cargo.stored.message(), fit));
    queue_.BuryShipped(cargo, wire::Encode(fit, wire::DID_NOT_RUN));
  }
  return std::nullopt;
}

void Transit::Seal() {
  for (Link* link = OpenLink(); link != nullptr && queue_.Front() != nullptr; link = OpenLink()) {
    LinkLane* lane = LaneTo(link->node);
    (lane != nullptr ? *lane : AddLane(commons_.random(), link->node)).Stamp([&] {
      return NextCargo(*link);
    });
    Stir();
  }
  queue_.Seal();
}

}  // namespace waybill::core
