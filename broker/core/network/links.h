#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "broker/core/network/adverts.h"
#include "broker/core/network/plan.h"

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
  // Adverts that the neighbour has yet to get.
  std::set<Adverts::Name> untold{};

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
  // Hears of each link that has come up or gone down, after the change.
  using Watcher = std::function<void(Link& link, ConnectionId connection)>;

  Links(Commons& commons, const Plan& plan, const Adverts& adverts, Watcher watcher);

  std::map<std::string, Link, std::less<>>& all() { return links_; }
  Link* Find(std::string_view node);
  // Null unless the link is up.
  Link* FindUp(std::string_view node);
  Link* FindUp(ConnectionId connection);
  bool Owns(ConnectionId connection) const { return owners_.contains(connection); }

  // Adds and removes links as the plan now has them.
  void FollowPlan();
  // Ends every connection, so that new handshakes tell of changed limits.
  void Reconnect();
  // Drops a member of a fleet until it connects again. False if it is none, or is connected.
  bool Forget(const std::string& node);

  absl::Status OnHello(ConnectionId connection, const wire::LinkHello& hello);
  void OnClosed(ConnectionId connection, const absl::Status& why);

 private:
  void Step(Wake& wake) override;
  void Dial(Link& link);
  void SayHello(ConnectionId connection, const std::string& to);
  absl::Status CheckHello(ConnectionId connection, const wire::LinkHello& hello) const;
  void CompareAdverts(Link& link, const wire::LinkHello& hello);
  void Hang(ConnectionId connection, const absl::Status& why);

  Commons& commons_;
  const Plan& plan_;
  const Adverts& adverts_;
  const Watcher watcher_;
  std::map<std::string, Link, std::less<>> links_;
  std::map<ConnectionId, Link*> owners_;
};

}  // namespace waybill::core
