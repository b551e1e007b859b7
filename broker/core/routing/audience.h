#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/application/directory.h"
#include "broker/core/network/network.h"

namespace waybill::core {

// Who subscribes to what, on this node and on every other that it knows.
class Audience final : private Network::Observer {
 public:
  Audience(Commons& commons, Directory& directory, Network& network);

  // The subscribers of an event, as APPLICATION@NODE, each once. Valid until the next call.
  const std::vector<std::string>& Of(const wire::Message& event);

 private:
  void OnNetworkChanged() override { known_.clear(); }
  std::vector<std::string> Gather(const wire::Message& event);

  Commons& commons_;
  Directory& directory_;
  Network& network_;
  // By topic and method.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> known_;
};

}  // namespace waybill::core
