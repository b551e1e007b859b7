#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "rpc/transport/file_descriptor.h"
#include "rpc/transport/framed/frame_codec.h"
#include "rpc/transport/framed/poller.h"
#include "rpc/transport/framed/socket_address.h"
#include "rpc/transport/transport.h"
#include "rpc/wire/framing.h"

namespace waybill::transport {

// One end of a framed stream, on a non-blocking socket.
class SocketStream {
 public:
  // What a transport shares with its streams.
  struct Context {
    Listener& listener;
    Poller& poller;
    std::span<char> read_buffer;
    size_t max_frame_bytes = 0;
    bool reading_paused = false;
  };

  // For a socket that has been accepted.
  SocketStream(StreamId id, Context& context, FileDescriptor socket,
               std::chrono::milliseconds heartbeat_timeout);
  // Connect() must follow.
  SocketStream(StreamId id, Context& context, const Target& target);
  SocketStream(const SocketStream&) = delete;
  SocketStream& operator=(const SocketStream&) = delete;
  ~SocketStream() { CloseSocket(); }

  StreamId id() const { return id_; }
  bool accepted() const { return accepted_; }
  // Whether it has stopped watching for input. Flush() starts again once input is wanted.
  bool is_unwatched() const { return (watched_ & EPOLLIN) == 0; }
  bool has_received_frame() const { return decoder_.has_frame(); }
  bool idle() const { return output_.empty() && writer_.empty(); }
  // Why it has ended, once it has.
  const std::optional<absl::Status>& ending() const { return ending_; }
  // An ended stream keeps its socket until the peer has read all: closing it early could lose the last frame.
  bool is_lingering() const { return ending_ && socket_.valid(); }

  // Tries the addresses in turn.
  void Connect(absl::StatusOr<SocketAddresses> addresses);
  void Send(wire::OutgoingFrame&& frame);
  void Close() { closing_ = true; }
  void Abort(const absl::Status& why);

  // Writes what it can, and asks the poller for the events that it now needs.
  void Flush();
  void OnEvents(uint32_t events);
  // Pings a silent peer, and ends the stream if the silence lasts. `elapsed` is the time since the last call.
  void CheckHeartbeat(std::chrono::milliseconds elapsed);

 private:
  void ConnectToNext();
  void OnConnectDone();
  void Read();
  void OnEndOfInput(int error);
  void Refuse(const absl::Status& why);
  void Write();
  void AddHeader(uint32_t value);
  void End(const absl::Status& why);
  bool WantsInput() const;
  void Watch(uint32_t events);
  void CloseSocket();

  const StreamId id_;
  Context& context_;
  const bool accepted_;
  const std::chrono::milliseconds heartbeat_timeout_;
  FileDescriptor socket_;
  // Zero while the poller does not have the socket.
  uint32_t watched_ = 0;

  bool connecting_ = false;
  SocketAddresses untried_;
  std::chrono::milliseconds connect_timeout_{};
  std::chrono::milliseconds timeout_per_address_{};
  std::chrono::milliseconds silence_{};

  FrameDecoder decoder_;
  wire::FrameWriter writer_;
  // Bytes that go before the writer's next message, of which the first `written_` have gone.
  std::string output_{kPreface};
  size_t written_ = 0;
  bool write_failed_ = false;

  bool closing_ = false;
  std::optional<absl::Status> refusal_;
  std::optional<absl::Status> ending_;
};

}  // namespace waybill::transport
