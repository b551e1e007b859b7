#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "rpc/transport/target.h"
#include "rpc/transport/waker.h"

namespace waybill::wire {
class Frame;
struct OutgoingFrame;
}  // namespace waybill::wire

namespace waybill::transport {

// Never zero, and never used twice in one process.
using StreamId = uint64_t;
StreamId NewStreamId();

// Receives the events of a transport's streams, during Poll().
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void OnFrame(StreamId stream, wire::Frame& frame) = 0;
  // A dialled stream that was not idle after Flush() has written all.
  virtual void OnIdle(StreamId /*stream*/) {}
  // Once for each stream, whoever ended it.
  virtual void OnClosed(StreamId stream, const absl::Status& why) = 0;
};

struct TransportOptions {
  // An accepted stream ends once its peer has been silent for this long. Plain gRPC calls get at least 5
  // minutes.
  std::chrono::milliseconds heartbeat_timeout = kDefaultHeartbeatTimeout;
  size_t max_frame_bytes = size_t{1} << 30;
  // For listening.
  TlsOptions tls{};
  // How many further threads read, parse, encode and write the accepted framed streams. With none, the thread
  // that calls Poll() does.
  int socket_threads = 0;
  // Optional. Gets a line for the log when connections cannot be accepted, on the acceptor's thread.
  std::function<void(const std::string&)> on_warning{};
};

// Moves frames over streams, accepted or dialled, for the one thread that calls Poll().
class Transport {
 public:
  // Ends every stream without telling the listener.
  virtual ~Transport() = default;

  // Opens a stream with a new id. It takes frames at once. If nobody answers, it closes.
  virtual void Dial(StreamId stream, const Target& target) = 0;
  // The waybill:// name in the peer's certificate, once a frame has come. Empty if it has shown none.
  virtual std::string CertifiedName(StreamId /*stream*/) const { return ""; }

  // These ignore a stream that has ended.
  // The frame may wait for the next Flush() or Poll(), so that several share one write.
  virtual void Send(StreamId stream, wire::OutgoingFrame&& frame) = 0;
  // Whether all that was sent has been written.
  virtual bool IsIdle(StreamId stream) const = 0;
  // Ends the stream after what was sent.
  virtual void Close(StreamId stream) = 0;
  virtual void Abort(StreamId stream) = 0;

  // Writes what can be written without waiting. It does not call the listener.
  virtual void Flush() {}
  // Stops reading, so that back-pressure reaches the peers.
  virtual void PauseReading(bool paused) = 0;
  virtual void SetMaxFrameBytes(size_t bytes) = 0;

  // Waits for events and handles them. It unlocks `held` while it waits, and a thread that locks it may
  // call Send(), Flush() and IsIdle().
  virtual void Poll(std::chrono::milliseconds timeout, std::mutex* held) = 0;
  virtual std::shared_ptr<Waker> waker() const = 0;
};

}  // namespace waybill::transport
