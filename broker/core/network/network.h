#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/network/adverts.h"
#include "broker/core/network/atlas.h"
#include "broker/core/network/links.h"
#include "broker/core/network/plan.h"
#include "broker/storage/records/snapshot.h"

namespace waybill::core {

// Keeps this node's picture of the network current, and tells its neighbours what they do not know.
class Network final : public Task {
 public:
  // Hears of changes, in the order in which it subscribed.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnLinkUp(const Link& /*link*/) {}
    virtual void OnLinkDown(const Link& /*link*/, ConnectionId /*connection*/) {}
    // Paths, or what nodes host, may be different.
    virtual void OnNetworkChanged() {}
    virtual void OnSchemaChanged() {}
  };

  // Adds this node's applications to its profile.
  using Describe = std::function<void(wire::Profile&)>;

  Network(Commons& commons, const records::Snapshot& snapshot, Describe describe);

  void Subscribe(Observer& observer) { observers_.push_back(&observer); }

  Plan& plan() { return plan_; }
  Links& links() { return links_; }
  const Adverts& adverts() const { return adverts_; }
  const Atlas& atlas();

  void OnPlanChanged();
  // This node's applications, their instances or their subscriptions are different.
  void OnApplicationsChanged();
  void PublishSchema(const std::string& application, std::string schema);
  absl::Status OnHello(ConnectionId connection, const wire::LinkHello& hello);
  absl::Status OnAdvert(Link& from, wire::Advert&& advert);

  // Sends a neighbour all the news now, so that it decides on no less than this node knows.
  void BringUpToDate(Link& link);

 private:
  void Step(Wake& wake) override;
  void OnLinkChanged(Link& link, ConnectionId connection);
  void Changed();
  void OnSchemaChanged();
  void RefreshProfile();
  void Spread(const Adverts::Name& name, const Link* source);

  Commons& commons_;
  const Describe describe_;
  std::vector<Observer*> observers_;
  Plan plan_;
  Adverts adverts_;
  std::optional<Atlas> atlas_;
  bool profile_is_stale_ = true;
  bool has_news_ = false;
  Millis next_telling_ = 0;
  Links links_;
};

}  // namespace waybill::core
