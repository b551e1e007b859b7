#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/core/topology/links.h"
#include "broker/core/topology/network.h"
#include "waybill/message_id.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Passes on what cannot wait for a link (direct calls, awaits and admin questions) and brings the answers
// back. Each fails at once where no path is up, and says where it stopped.
class RequestForwarder final : public DirectTarget, private Network::Observer {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Network& network;
    DirectCalls& calls;
    ResultWaiters& waiters;
  };

  explicit RequestForwarder(const Deps& deps);

  void Call(const CallKey& caller, std::string_view node, wire::Message&& message);
  // For a message that began on any node.
  void Await(ConnectionId connection, const wire::Id& id);
  void Ask(const wire::Question& question, const AdminResponder& responder);

  void OnResult(const Link& link, wire::Result&& result);
  void OnAnswer(const Link& link, wire::Answer&& answer);
  wire::Progress Withdraw(uint64_t token) override;
  void PassOn(uint64_t token, wire::StreamPart&& part) override;
  void OnReplyPart(const Link& link, wire::StreamPart&& part);

 private:
  // A direct call on its next link has a key there too.
  struct ForwardedCall {
    CallKey caller;
    CallKey onward;
    size_t weight;
  };

  absl::StatusOr<Link*> LinkTowards(std::string_view node);
  ForwardedCall Remove(uint64_t token);
  void OnLinkDown(const Link& link, ConnectionId connection) override;

  const Deps deps_;
  uint64_t last_token_ = 0;
  absl::btree_map<uint64_t, ForwardedCall> forwarded_;
  absl::btree_map<CallKey, uint64_t> tokens_;
  std::map<ConnectionId, size_t> weight_on_;
  std::map<ConnectionId, std::set<MessageId>> awaits_;
  std::map<ConnectionId, std::map<uint64_t, AdminResponder>> questions_;
};

}  // namespace waybill::core
