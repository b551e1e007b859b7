#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "waybill/client_options.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace waybill::wire {
class EncodedFields;
class Frame;
}  // namespace waybill::wire

namespace waybill::transport {

class IncomingCall;

// A transport never uses an id twice.
using StreamId = uint64_t;

// Receives the events of a transport's streams, during Poll().
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void OnFrame(StreamId stream, wire::Frame& frame) = 0;
  // Once for each stream, whoever ended it.
  virtual void OnClosed(StreamId stream, const absl::Status& why) = 0;
};

// Makes a transport's Poll() return. Thread-safe, and harmless once the transport is gone.
class Waker {
 public:
  virtual ~Waker() = default;
  virtual void Wake() = 0;
  // For a caller that has one thing to send and holds no lock. The calling thread may write it itself, which
  // saves a wake-up but gathers no batch.
  virtual void WakeOrFlush() { Wake(); }
};

struct TransportOptions {
  // A stream ends once its peer has answered no ping for this long. Plain gRPC calls get at least 5 minutes.
  std::chrono::milliseconds heartbeat_timeout{10'000};
  size_t max_frame_bytes = size_t{1} << 30;
  // For listening and for dialling.
  TlsOptions tls{};
  // If set, every Dial() goes here, and the transport cannot listen.
  std::shared_ptr<grpc::Channel> in_process{};
  // Optional. Gets a line for the log when connections cannot be accepted, on the acceptor's thread.
  std::function<void(const std::string&)> on_warning{};
};

// Moves frames over gRPC streams, accepted or dialled, on the one thread that calls Poll().
//
// It uses a completion queue: the threads of gRPC's callback API sleep after a second of silence, which
// costs the next call tens of milliseconds.
class Transport {
 public:
  static std::unique_ptr<Transport> Create(Listener& listener, const TransportOptions& options);

  // Ends every stream without telling the listener.
  virtual ~Transport() = default;

  // Starts accepting streams, once. Returns the addresses with the ports that they got.
  virtual absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) = 0;
  // These two are thread-safe, once the transport listens.
  // For another transport of this process, which must be destroyed first.
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() = 0;
  // Hands calls of other gRPC methods to `handler`, during Poll(). Without one they get UNAVAILABLE.
  virtual void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) = 0;

  // The stream takes frames at once. If nobody answers, it closes. Of several addresses with commas between
  // them, each call tries the next.
  virtual StreamId Dial(const std::string& addresses) = 0;
  // The waybill:// name in the peer's certificate, once a frame has come. Empty if it has shown none.
  virtual std::string CertifiedName(StreamId stream) const = 0;

  // These ignore a stream that has ended.
  virtual void Send(StreamId stream, const wire::Frame& frame) = 0;
  // The same for a frame with further fields that are encoded already.
  virtual void Send(StreamId stream, const wire::Frame& frame, wire::EncodedFields encoded) = 0;
  // Whether all that was sent has been written.
  virtual bool IsIdle(StreamId stream) const = 0;
  // Ends the stream after what was sent.
  virtual void Close(StreamId stream) = 0;
  virtual void Abort(StreamId stream) = 0;

  // Stops reading, so that back-pressure reaches the peers.
  virtual void PauseReading(bool paused) = 0;
  virtual void SetMaxFrameBytes(size_t bytes) = 0;

  // Waits for one event and handles it. It unlocks `held` while it waits, and a thread that locks it may
  // send.
  virtual void Poll(std::chrono::milliseconds timeout, std::mutex* held = nullptr) = 0;
  virtual std::shared_ptr<Waker> waker() const = 0;
};

}  // namespace waybill::transport
