#include "broker/core/network/transits.h"

#include "absl/strings/str_cat.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxTransits = 100'000;

}  // namespace

Transits::Transits(Commons& commons, Network& network, Endings& endings, Mailbag& mailbag,
                   const records::Snapshot& snapshot)
    : parts_{commons, network, endings, mailbag, lane_owners_} {
  network.Subscribe(*this);
  for (const auto& [name, saved] : snapshot.queues) {
    if (!Transit::IsName(name)) continue;
    if (saved.record.messages() > 0 || saved.record.dead() > 0 || saved.record.paused() ||
        !saved.shipped.empty()) {
      transits_.try_emplace(name, parts_, name, saved);
    } else {
      commons.effects.Erase(records::Prefix(records::Kind::kQueue, name));
    }
  }
}

Transit* Transits::Find(std::string_view name) {
  const auto found = transits_.find(name);
  return found == transits_.end() ? nullptr : &found->second;
}

Transit& Transits::Open(const std::string& name) {
  if (Transit* transit = Find(name)) return *transit;
  return transits_.try_emplace(name, parts_, name, records::SavedQueue()).first->second;
}

absl::Status Transits::CheckRoom(const std::string& name) {
  if (const Transit* transit = Find(name)) return transit->CheckRoom();
  if (transits_.size() < kMaxTransits) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the node is at its limit of ", kMaxTransits, " remote destinations"));
}

void Transits::OnLanding(const Link& link, const wire::Landing& landing) {
  const auto owner = lane_owners_.find(landing.lane());
  if (owner != lane_owners_.end()) owner->second->OnLanding(link, landing);
}

// The roster is held, since a lane that it leaves out must not come back with a crash.
void Transits::OnLinkUp(const Link& link) {
  wire::Roster roster;
  for (auto& [name, transit] : transits_) transit.OnLinkUp(link, roster);
  *parts_.commons.effects.held.To(link.connection).mutable_roster() = std::move(roster);
}

void Transits::OnLinkDown(const Link& link, ConnectionId /*connection*/) {
  for (auto& [name, transit] : transits_) transit.OnLinkDown(link);
}

void Transits::OnNetworkChanged() {
  for (auto& [name, transit] : transits_) transit.Stir();
}

}  // namespace waybill::core
