#pragma once

#include <functional>

#include "waybill/wire.pb.h"

namespace waybill::server {

// A connection to the broker from within its process. It carries the frames of wire.proto, under the same
// rules as a gRPC stream, but has no stream, no fragments and no thread. Thread-safe.
//
// Nothing limits what waits in either direction, so its user must keep to the protocol's credit.
class LocalConnection {
 public:
  // Both run on the broker's loop thread. They must not block, or use any local connection.
  struct Callbacks {
    std::function<void(wire::Frame)> on_frame{};
    // The broker has ended the connection. A Goodbye before this may give the reason.
    std::function<void()> on_closed{};
  };

  // Ends the connection after what was sent. Once it returns, no callback is running or will run.
  virtual ~LocalConnection() = default;

  // The first frame must be a Hello. Does nothing once the connection has ended.
  virtual void Send(wire::Frame frame) = 0;
};

}  // namespace waybill::server
