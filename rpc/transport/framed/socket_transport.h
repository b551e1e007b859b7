#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "rpc/transport/file_descriptor.h"
#include "rpc/transport/framed/poller.h"
#include "rpc/transport/framed/socket_stream.h"
#include "rpc/transport/shared_queue.h"
#include "rpc/transport/transport.h"

namespace waybill::transport {

// Framed streams: length-prefixed frames on plain sockets. Poll() handles every socket that is ready.
//
// A dialled stream closes with UNIMPLEMENTED if its peer speaks another protocol, and with DEADLINE_EXCEEDED
// if the peer has taken the connection and sent nothing.
class SocketTransport final : public Transport {
 public:
  SocketTransport(Listener& listener, const TransportOptions& options);
  // Writes what it can without waiting.
  ~SocketTransport() override { Flush(); }

  // Thread-safe. Takes a connection that has been accepted, from which nothing has been read.
  void Adopt(FileDescriptor socket);

  void Dial(StreamId id, const Target& target) override;
  void Send(StreamId id, wire::OutgoingFrame&& frame) override;
  bool IsIdle(StreamId id) const override;
  void Close(StreamId id) override;
  void Abort(StreamId id) override;
  void Flush() override;
  void PauseReading(bool paused) override;
  void SetMaxFrameBytes(size_t bytes) override { context_.max_frame_bytes = bytes; }
  void Poll(std::chrono::milliseconds timeout, std::mutex* held) override;
  std::shared_ptr<Waker> waker() const override { return poller_.waker(); }

 private:
  using Clock = std::chrono::steady_clock;
  using Task = std::function<void(SocketTransport&)>;

  struct Slot {
    std::unique_ptr<SocketStream> stream;
    // Whether it is in `to_flush_`.
    bool needs_flush = false;
    // Whether it is a dialled stream that the last Flush() has left with something to write.
    bool is_busy = false;
    bool close_reported = false;
  };

  // Null if the stream is gone. Otherwise the next Flush() will look at it.
  SocketStream* Touch(StreamId id);
  void AddAccepted(FileDescriptor socket);
  void CheckHeartbeats();
  void ReportChanges();

  const std::chrono::milliseconds heartbeat_timeout_;
  const std::chrono::milliseconds check_interval_;
  Poller poller_;
  // From the acceptor's thread and from lookups of names, which may outlive the transport.
  const std::shared_ptr<SharedQueue<Task>> tasks_;
  std::vector<char> read_buffer_;
  SocketStream::Context context_;
  absl::flat_hash_map<StreamId, Slot> streams_;
  std::vector<StreamId> to_flush_;
  // Streams that have ended, and dialled ones that have become idle.
  std::vector<StreamId> to_report_;
  // Accepted streams that have yet to send a frame.
  std::set<StreamId> in_handshake_;
  Clock::time_point next_check_;
  bool is_waiting_ = false;
};

}  // namespace waybill::transport
