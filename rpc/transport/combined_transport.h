#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/transport/transport.h"

namespace waybill::transport {

class IncomingCall;

// Streams of every protocol, for one thread. That thread waits for the framed sockets itself. gRPC cannot
// share a wait with them, so it has a thread of its own, from its first use on.
class CombinedTransport : public Transport {
 public:
  // Throws std::system_error if the process has no descriptors or threads left.
  static std::unique_ptr<CombinedTransport> Create(Listener& listener, const TransportOptions& options);

  // Starts accepting streams of both protocols on each address, once. With TLS, a TCP port takes only gRPC.
  // Returns the addresses with the ports that they got.
  virtual absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) = 0;
  // Thread-safe, once the transport listens. Hands calls of other gRPC methods to `handler`, on gRPC's
  // thread. Without one they get UNAVAILABLE.
  virtual void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) = 0;
};

}  // namespace waybill::transport
