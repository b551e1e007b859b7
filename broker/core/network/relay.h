#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "broker/core/admin/asker.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/results.h"
#include "broker/core/network/network.h"

namespace waybill::core {

// Passes on what cannot wait for a link (direct calls, awaits and admin questions) and brings the answers
// back. Each fails at once where no path is up, and says where it stopped.
class Relay final : public DirectTarget, private Network::Observer {
 public:
  Relay(Commons& commons, Network& network, DirectCalls& calls, Results& results);

  void Call(const CallKey& caller, std::string_view node, wire::Message&& message);
  // For a message that began on any node.
  void Await(ConnectionId connection, const wire::Id& id);
  void Ask(const wire::Question& question, const Asker& asker);

  void OnResult(const Link& link, wire::Result&& result);
  void OnAnswer(const Link& link, wire::Answer&& answer);
  wire::Progress Withdraw(uint64_t token) override;

 private:
  // A direct call on its next link has a key there too.
  struct Passed {
    CallKey caller;
    CallKey onward;
    size_t weight;
  };

  absl::StatusOr<Link*> LinkTowards(std::string_view node);
  Passed Remove(uint64_t token);
  void OnLinkDown(const Link& link, ConnectionId connection) override;

  Commons& commons_;
  Network& network_;
  DirectCalls& calls_;
  Results& results_;
  uint64_t last_token_ = 0;
  absl::btree_map<uint64_t, Passed> passed_;
  absl::btree_map<CallKey, uint64_t> tokens_;
  std::map<ConnectionId, size_t> weight_on_;
  std::map<ConnectionId, std::set<MessageId>> awaits_;
  std::map<ConnectionId, std::map<uint64_t, Asker>> questions_;
};

}  // namespace waybill::core
