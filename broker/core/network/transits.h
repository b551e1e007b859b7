#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/core/network/transit.h"

namespace waybill::core {

// All that waits on this node for other nodes.
class Transits final : private Network::Observer {
 public:
  using All = std::map<std::string, Transit, std::less<>>;

  Transits(Commons& commons, Network& network, Endings& endings, Mailbag& mailbag,
           const records::Snapshot& snapshot);

  All& all() { return transits_; }
  Transit* Find(std::string_view name);
  Transit& Open(const std::string& name);
  // RESOURCE_EXHAUSTED if that transit is full, or would be one too many.
  absl::Status CheckRoom(const std::string& name);

  void OnLanding(const Link& link, const wire::Landing& landing);

 private:
  void OnLinkUp(const Link& link) override;
  void OnLinkDown(const Link& link, ConnectionId connection) override;
  void OnNetworkChanged() override;

  std::map<uint64_t, Transit*> lane_owners_;
  const Transit::Parts parts_;
  All transits_;
};

}  // namespace waybill::core
