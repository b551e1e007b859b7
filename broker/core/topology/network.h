#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/core/topology/adverts.h"
#include "broker/core/topology/link_totals.h"
#include "broker/core/topology/links.h"
#include "broker/core/topology/routing_table.h"
#include "broker/core/topology/topology_config.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Keeps this node's picture of the network current, and tells its neighbours what they do not know.
class Network final : public Task, private Links::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    Alarms& alarms;
  };

  // Is told of changes, in the order in which it subscribed.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnLinkUp(const Link& /*link*/) {}
    virtual void OnLinkDown(const Link& /*link*/, ConnectionId /*connection*/) {}
    // The known nodes, or the paths to them, may be different.
    virtual void OnTopologyChanged() {}
    // Another node's applications or subscriptions may be different.
    virtual void OnProfileReceived(const std::string& /*node*/) {}
    virtual void OnSchemaChanged() {}
  };

  // Adds this node's applications to its profile.
  class ProfileSource {
   public:
    virtual ~ProfileSource() = default;
    virtual void AddTo(wire::Profile& profile) const = 0;
  };

  Network(const Deps& deps, const records::StartupState& saved);

  void Subscribe(Observer& observer) { observers_.push_back(&observer); }
  void SetProfileSource(const ProfileSource& source) { profile_source_ = &source; }

  TopologyConfig& config() { return config_; }
  Links& links() { return links_; }
  LinkTotals& totals() { return totals_; }
  const Adverts& adverts() const { return adverts_; }
  const RoutingTable& routing_table();

  void OnConfigChanged();
  // This node's applications, their instances or their subscriptions are different.
  void OnProfileChanged();
  // Tells other nodes whether a queue for events is at its quota.
  void SetQueueFull(const std::string& queue, bool full);
  // Puts it into this node's profile. Without one, the profile says nothing of that application's partitions.
  void SetPartitions(const std::string& application, std::optional<wire::PartitionAdvert> advert);
  // Returns whether the schema has changed.
  bool PublishSchema(const std::string& application, std::string schema);

  absl::Status OnHello(ConnectionId connection, const wire::LinkHello& hello);
  absl::Status OnAdvert(Link& from, wire::Advert&& advert);
  // Sends a neighbour every new advert now, so that it decides on no less than this node knows.
  void SendAdverts(Link& link);

 private:
  void Step(Wakeup& wakeup) override;
  void OnLinkChanged(Link& link, ConnectionId connection) override;
  void OnTopologyChanged();
  void OnSchemaChanged();
  void RefreshProfile();
  void ReportLoss();
  // Has an advert sent to every neighbour but `source`.
  void Broadcast(const Adverts::Name& name, const Link* source);

  const Deps deps_;
  const ProfileSource* profile_source_ = nullptr;
  std::vector<Observer*> observers_;
  TopologyConfig config_;
  Adverts adverts_;
  LinkTotals totals_;
  std::optional<RoutingTable> routing_table_;
  std::set<std::string> full_queues_;
  std::map<std::string, wire::PartitionAdvert> partitions_;
  bool was_restored_;
  bool profile_is_stale_ = true;
  bool has_unsent_ = false;
  Millis next_send_ = 0;
  Links links_;
};

}  // namespace waybill::core
