#include "broker/core/network/network.h"

#include <utility>

namespace waybill::core {
namespace {

// News that follows other news gathers this long, so that a fleet that comes up causes no storm.
constexpr Millis kTellingPause = 100;

}  // namespace

Network::Network(Commons& commons, const records::Snapshot& snapshot, Describe describe)
    : Task(commons.agenda),
      commons_(commons),
      describe_(std::move(describe)),
      plan_(commons, snapshot.added),
      adverts_(commons, snapshot.adverts),
      links_(commons, plan_, adverts_,
             [this](Link& link, ConnectionId connection) { OnLinkChanged(link, connection); }) {}

const Atlas& Network::atlas() {
  if (atlas_) return *atlas_;
  std::map<std::string, bool> neighbours;
  for (const auto& [node, link] : links_.all()) neighbours[node] = link.up();
  return atlas_.emplace(commons_.settings.node, neighbours, plan_, adverts_);
}

void Network::Changed() {
  atlas_.reset();
  for (Observer* observer : observers_) observer->OnNetworkChanged();
  Stir();
}

void Network::OnSchemaChanged() {
  for (Observer* observer : observers_) observer->OnSchemaChanged();
}

void Network::OnPlanChanged() {
  links_.FollowPlan();
  OnApplicationsChanged();
}

void Network::OnApplicationsChanged() {
  profile_is_stale_ = true;
  Changed();
}

void Network::OnLinkChanged(Link& link, ConnectionId connection) {
  profile_is_stale_ = true;
  has_news_ = true;
  Changed();
  for (Observer* observer : observers_)
    link.up() ? observer->OnLinkUp(link) : observer->OnLinkDown(link, connection);
}

void Network::PublishSchema(const std::string& application, std::string schema) {
  if (!adverts_.Publish(application, std::move(schema))) return;
  Spread({commons_.settings.node, application}, nullptr);
  OnSchemaChanged();
}

absl::Status Network::OnHello(ConnectionId connection, const wire::LinkHello& hello) {
  // Before the link comes up, which itself makes a new advert.
  if (hello.to() == commons_.settings.node && plan_.Links(hello.to(), hello.node())) {
    for (const wire::Advert& known : hello.known()) {
      if (adverts_.Outbid(known)) Spread({known.node(), known.subject()}, nullptr);
    }
  }
  return links_.OnHello(connection, hello);
}

absl::Status Network::OnAdvert(Link& from, wire::Advert&& advert) {
  if (from.leaf && advert.node() != from.node) return absl::OkStatus();
  const Adverts::Name name{advert.node(), advert.subject()};
  const absl::StatusOr<bool> is_news = adverts_.Learn(std::move(advert));
  if (!is_news.value_or(false)) return is_news.status();
  // An advert of this node's own has been outbid, which its source must hear too.
  Spread(name, name.first == commons_.settings.node ? nullptr : &from);
  name.second.empty() ? Changed() : OnSchemaChanged();
  return absl::OkStatus();
}

void Network::Spread(const Adverts::Name& name, const Link* source) {
  for (auto& [node, link] : links_.all()) {
    if (link.up() && &link != source) link.untold.insert(name);
  }
  has_news_ = true;
  Stir();
}

void Network::RefreshProfile() {
  if (!std::exchange(profile_is_stale_, false)) return;
  wire::Profile profile;
  for (const auto& [node, link] : links_.all()) {
    wire::Profile::Link& entry = *profile.add_links();
    entry.set_node(node);
    entry.set_up(link.up());
  }
  describe_(profile);
  if (adverts_.Publish("", profile.SerializeAsString())) Spread({commons_.settings.node, ""}, nullptr);
}

void Network::BringUpToDate(Link& link) {
  RefreshProfile();
  for (const Adverts::Name& name : std::exchange(link.untold, {})) {
    const wire::Advert& advert = *adverts_.Find(name);
    adverts_.OnTold(name);
    *commons_.effects.held.To(link.connection, advert.ByteSizeLong()).add_adverts() = advert;
  }
}

void Network::Step(Wake& wake) {
  if (!has_news_ && !profile_is_stale_) return;
  if (commons_.now.steady < next_telling_) return wake.AtSteady(next_telling_);
  RefreshProfile();
  for (auto& [node, link] : links_.all()) {
    if (link.up()) BringUpToDate(link);
  }
  has_news_ = false;
  next_telling_ = commons_.now.steady + kTellingPause;
}

}  // namespace waybill::core
