#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "rpc/transport/shared_queue.h"
#include "rpc/transport/transport.h"
#include "rpc/wire/framing.h"

namespace waybill::transport {

class TransportThread;

// What another thread has to say about a stream.
struct StreamEvent {
  enum class Kind : uint8_t { kFrame, kIdle, kClosed };

  Kind kind = Kind::kFrame;
  StreamId stream = 0;
  // Null for a local connection.
  TransportThread* thread = nullptr;
  std::unique_ptr<wire::OutgoingFrame> frame{};
  size_t frame_bytes = 0;
  // With a handshake.
  std::string certified_name{};
  absl::Status why_closed{};
};

// Runs a transport on a thread of its own, and queues its events for another. Thread-safe.
class TransportThread : private Listener {
 public:
  using Factory = std::function<std::unique_ptr<Transport>(Listener&)>;

  // `name` has at most 15 characters. `events` must outlive it.
  TransportThread(const char* name, const Factory& factory, SharedQueue<StreamEvent>& events,
                  bool reports_idle);
  TransportThread(const TransportThread&) = delete;
  TransportThread& operator=(const TransportThread&) = delete;
  // Carries out what it has been told first.
  ~TransportThread() override;

  // Only for its thread-safe methods.
  Transport& transport() { return *transport_; }

  // These two take effect after the next Wake().
  void Post(std::function<void(Transport&)> task) { commands_.PushWithoutWaking({.task = std::move(task)}); }
  void Send(StreamId stream, wire::OutgoingFrame&& frame);
  void Wake() { commands_.Wake(); }

  // The thread stops reading while too many of its frames have not been handled.
  void OnHandled(const StreamEvent& event);

 private:
  struct Command {
    StreamId stream = 0;
    std::unique_ptr<wire::OutgoingFrame> frame{};
    std::function<void(Transport&)> task{};
  };

  void Run(const char* name);
  void Report(StreamEvent event);
  void OnFrame(StreamId stream, wire::Frame& frame) override;
  void OnIdle(StreamId stream) override;
  void OnClosed(StreamId stream, const absl::Status& why) override;

  SharedQueue<StreamEvent>& events_;
  const bool reports_idle_;
  const std::unique_ptr<Transport> transport_;
  SharedQueue<Command> commands_;
  std::atomic<size_t> unhandled_bytes_ = 0;
  std::atomic<bool> stopping_ = false;
  bool has_reported_ = false;
  std::thread thread_;
};

}  // namespace waybill::transport
