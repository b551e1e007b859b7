#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "rpc/transport/acceptor.h"
#include "rpc/transport/transport.h"

namespace waybill::transport {

class IncomingCall;

// Streams of frames over gRPC. Poll() handles one event.
//
// It uses a completion queue: the threads of gRPC's callback API sleep after a second of silence, which
// costs the next call tens of milliseconds.
class GrpcTransport : public Transport {
 public:
  static std::unique_ptr<GrpcTransport> Create(Listener& listener, const TransportOptions& options);

  // Once, and before the first Poll().
  virtual absl::Status StartServer() = 0;
  // These two are thread-safe, once the server has started.
  virtual void Serve(NewConnection connection) = 0;
  // As CombinedTransport::SetPlainCallHandler().
  virtual void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) = 0;
};

}  // namespace waybill::transport
