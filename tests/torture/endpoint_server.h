#pragma once

#include <string>
#include <vector>

#include "tests/support/relay.h"
#include "tests/support/scratch_folder.h"
#include "tests/torture/restartable_process.h"

namespace torture {

// A webhook or a plain gRPC server, which endpoint_server.py runs. Its broker reaches it through a relay.
class EndpointServer {
 public:
  struct Request {
    std::string id;
    std::string payload;
  };

  // `scheme` is "http" or "grpc".
  explicit EndpointServer(std::string scheme);

  std::string Url() const { return scheme_ + "://" + relay_.address(); }
  support::Relay& relay() { return relay_; }
  void Restart() { process_.Restart(); }

  // Gives the requests with this key that it has accepted, in their order, and forgets them.
  std::vector<Request> TakeRequests(const std::string& key) const;

 private:
  const std::string scheme_;
  const support::ScratchFolder folder_;
  const support::LoopbackPort port_;
  support::Relay relay_{port_.address()};
  RestartableProcess process_;
};

}  // namespace torture
