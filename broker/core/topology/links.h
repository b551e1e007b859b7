#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/core/topology/adverts.h"
#include "broker/core/topology/link_totals.h"
#include "broker/core/topology/topology_config.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// This node's link to one neighbour.
struct Link {
  bool up() const { return connection != 0; }

  std::string node;
  // Empty if only the neighbour dials.
  std::string address{};
  bool leaf = false;
  ConnectionId connection = 0;
  uint64_t max_message_bytes = 0;
  bool takes_streams = false;
  // Adverts that the neighbour has yet to get.
  std::set<Adverts::Name> unsent{};

  // A connection that this end has dialled, and that has not answered yet.
  ConnectionId dialling = 0;
  // When to dial, or to give up on `dialling`.
  Millis next_step = 0;
  int failures = 0;
  std::string last_error{};
};

// The links of this node: which there are, dialling them, and their handshakes.
class Links final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    const TopologyConfig& config;
    const Adverts& adverts;
    const LinkTotals& totals;
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    // The link has come up or gone down.
    virtual void OnLinkChanged(Link& link, ConnectionId connection) = 0;
  };

  Links(const Deps& deps, Observer& observer);

  std::map<std::string, Link, std::less<>>& all() { return links_; }
  Link* Find(std::string_view node);
  // Null unless the link is up.
  Link* FindUp(std::string_view node);
  Link* FindUp(ConnectionId connection);
  bool Owns(ConnectionId connection) const { return owners_.contains(connection); }

  // The nodes that have dialled lately, though this one declares no link to them.
  std::vector<std::string> RefusedNodes() const;

  // Adds and removes links as the configuration now has them.
  void ApplyConfig();
  // Ends every connection, so that new handshakes tell of changed limits.
  void Reconnect();
  // Drops a member of a fleet until it connects again. False if it is none, or is connected.
  bool Forget(const std::string& node);

  absl::Status OnHello(ConnectionId connection, const wire::LinkHello& hello);
  void OnClosed(ConnectionId connection, const absl::Status& why);

 private:
  void Step(Wakeup& wakeup) override;
  void Dial(Link& link);
  void SendHello(ConnectionId connection, const std::string& to);
  absl::Status CheckHello(ConnectionId connection, const wire::LinkHello& hello) const;
  void NoteIfUndeclared(const wire::LinkHello& hello);
  void CompareAdverts(Link& link, const wire::LinkHello& hello);
  void Close(ConnectionId connection, const absl::Status& why);

  const Deps deps_;
  Observer& observer_;
  std::map<std::string, Link, std::less<>> links_;
  std::map<ConnectionId, Link*> owners_;
  // When each undeclared node last dialled, on the steady clock.
  std::map<std::string, Millis> refused_at_;
};

}  // namespace waybill::core
