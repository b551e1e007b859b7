#include "broker/core/topology/network.h"

#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/features.h"

namespace waybill::core {
namespace {

// Adverts that follow others gather for this long, so that a fleet that comes up causes no flood.
constexpr Millis kAdvertInterval = 100;

// Nothing if the node has sent no profile.
std::optional<std::vector<std::pair<std::string, bool>>> LinksOf(const Adverts& adverts,
                                                                 const std::string& node) {
  const auto profile = adverts.profiles().find(node);
  if (profile == adverts.profiles().end()) return std::nullopt;
  std::vector<std::pair<std::string, bool>> links;
  for (const wire::Profile::Link& link : profile->second.links()) links.emplace_back(link.node(), link.up());
  return links;
}

}  // namespace

Network::Network(const Deps& deps, const records::StartupState& saved)
    : Task(deps.scheduler),
      deps_(deps),
      config_({deps.settings, deps.effects}, saved.added),
      adverts_({deps.settings, deps.effects, deps.random, deps.alarms}, saved.adverts),
      totals_(deps.effects, saved.link_totals),
      was_restored_(saved.restored),
      links_({deps.scheduler, deps.settings, deps.now, deps.effects, deps.random, config_, adverts_, totals_},
             *this) {}

const RoutingTable& Network::routing_table() {
  if (routing_table_) return *routing_table_;
  std::map<std::string, bool> neighbours;
  for (const auto& [node, link] : links_.all()) neighbours[node] = link.up();
  return routing_table_.emplace(deps_.settings.node, neighbours, config_, adverts_);
}

void Network::OnTopologyChanged() {
  routing_table_.reset();
  for (Observer* observer : observers_) observer->OnTopologyChanged();
  Schedule();
}

void Network::OnSchemaChanged() {
  for (Observer* observer : observers_) observer->OnSchemaChanged();
}

void Network::OnConfigChanged() {
  links_.ApplyConfig();
  OnProfileChanged();
  OnTopologyChanged();
}

void Network::OnProfileChanged() {
  profile_is_stale_ = true;
  Schedule();
}

void Network::SetQueueFull(const std::string& queue, bool full) {
  if (full ? full_queues_.insert(queue).second : full_queues_.erase(queue) > 0) OnProfileChanged();
}

void Network::SetPartitions(const std::string& application, std::optional<wire::PartitionAdvert> advert) {
  advert ? void(partitions_[application] = *std::move(advert)) : void(partitions_.erase(application));
  OnProfileChanged();
}

void Network::OnLinkChanged(Link& link, ConnectionId connection) {
  has_unsent_ = true;
  OnProfileChanged();
  OnTopologyChanged();
  for (Observer* observer : observers_)
    link.up() ? observer->OnLinkUp(link) : observer->OnLinkDown(link, connection);
}

bool Network::PublishSchema(const std::string& application, std::string schema) {
  if (!adverts_.Publish(application, std::move(schema))) return false;
  Broadcast({deps_.settings.node, application}, nullptr);
  OnSchemaChanged();
  return true;
}

void Network::ReportLoss() {
  RefreshProfile();
  adverts_.ReportLoss();
  Broadcast({deps_.settings.node, ""}, nullptr);
}

absl::Status Network::OnHello(ConnectionId connection, const wire::LinkHello& hello) {
  // Looks for lost adverts before the link comes up, since that publishes a new one.
  if (hello.to() == deps_.settings.node && config_.Links(hello.to(), hello.node())) {
    for (const wire::Advert& known : hello.known()) {
      if (adverts_.Supersede(known)) Broadcast({known.node(), known.subject()}, nullptr);
    }
    if (totals_.RaiseReceived(hello.node(), hello.totals().confirmed())) ReportLoss();
  }
  return links_.OnHello(connection, hello);
}

absl::Status Network::OnAdvert(Link& from, wire::Advert&& advert) {
  if (from.leaf && advert.node() != from.node) return absl::OkStatus();
  const Adverts::Name name{advert.node(), advert.subject()};
  const auto links_before = LinksOf(adverts_, name.first);
  const absl::StatusOr<bool> is_new = adverts_.Learn(std::move(advert));
  if (!is_new.value_or(false)) return is_new.status();
  // This node has superseded an advert of its own, which the neighbour must hear of too.
  Broadcast(name, name.first == deps_.settings.node ? nullptr : &from);
  if (!name.second.empty()) {
    OnSchemaChanged();
    return absl::OkStatus();
  }
  if (LinksOf(adverts_, name.first) != links_before) OnTopologyChanged();
  for (Observer* observer : observers_) observer->OnProfileReceived(name.first);
  return absl::OkStatus();
}

void Network::Broadcast(const Adverts::Name& name, const Link* source) {
  for (auto& [node, link] : links_.all()) {
    if (link.up() && &link != source) link.unsent.insert(name);
  }
  has_unsent_ = true;
  Schedule();
}

void Network::RefreshProfile() {
  if (!std::exchange(profile_is_stale_, false)) return;
  wire::Profile profile;
  for (const auto& [node, link] : links_.all()) {
    wire::Profile::Link& entry = *profile.add_links();
    entry.set_node(node);
    entry.set_up(link.up());
    entry.set_leaf(link.leaf);
    entry.set_dials(!link.address.empty());
  }
  profile_source_->AddTo(profile);
  wire::ListFeatures(profile);
  for (const auto& [application, advert] : partitions_) *profile.add_partitions() = advert;
  profile.mutable_full_queues()->Assign(full_queues_.begin(), full_queues_.end());
  if (adverts_.Publish("", profile.SerializeAsString())) Broadcast({deps_.settings.node, ""}, nullptr);
}

void Network::SendAdverts(Link& link) {
  RefreshProfile();
  for (const Adverts::Name& name : std::exchange(link.unsent, {})) {
    adverts_.OnSent(name);
    const wire::Advert& advert = *adverts_.Find(name);
    *deps_.effects.after_commit.To(link.connection, advert.ByteSizeLong()).add_adverts() = advert;
  }
}

void Network::Step(Wakeup& wakeup) {
  if (std::exchange(was_restored_, false)) {
    deps_.effects.Erase(records::Prefix(records::Kind::kRestored));
    ReportLoss();
  }
  if (!has_unsent_ && !profile_is_stale_) return;
  if (deps_.now.steady < next_send_) return wakeup.AtSteady(next_send_);
  RefreshProfile();
  for (auto& [node, link] : links_.all()) {
    if (link.up()) SendAdverts(link);
  }
  has_unsent_ = false;
  next_send_ = deps_.now.steady + kAdvertInterval;
}

}  // namespace waybill::core
