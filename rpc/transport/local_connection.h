#pragma once

#include <functional>
#include <memory>

namespace waybill::wire {
class Frame;
struct OutgoingFrame;
}  // namespace waybill::wire

namespace waybill::transport {

// A connection to the broker from within its process. It carries the frames of wire.proto, under the same
// rules as a stream, but has no socket, no fragments and no thread. Thread-safe.
//
// Nothing limits what waits in either direction, so its user must keep to the protocol's credit.
class LocalConnection {
 public:
  // Both run on the broker's loop thread. They must not block, or use any local connection.
  struct Callbacks {
    // Decoding the frame is left to the receiver's own thread.
    std::function<void(wire::OutgoingFrame&&)> on_frame{};
    // The broker has ended the connection. A Goodbye before this may give the reason.
    std::function<void()> on_closed{};
  };

  // Ends the connection after what was sent. Once it returns, no callback is running or will run.
  virtual ~LocalConnection() = default;

  // The first frame must be a Hello. Does nothing once the connection has ended.
  virtual void Send(wire::Frame&& frame) = 0;
};

using LocalConnector = std::function<std::unique_ptr<LocalConnection>(LocalConnection::Callbacks)>;

}  // namespace waybill::transport
