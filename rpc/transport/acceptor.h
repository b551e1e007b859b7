#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/transport/file_descriptor.h"
#include "rpc/transport/listening_socket.h"

namespace waybill::transport {

// A connection whose peer has begun to send. Nothing has been read from it.
struct NewConnection {
  // Non-blocking.
  FileDescriptor socket;
  const ListeningSocket* listener = nullptr;
  // It tells protocols apart: a framed stream starts with 'W', HTTP/2 with 'P', and TLS with 0x16.
  char first_byte = 0;
};

// Accepts connections on a thread of its own, and hands each on once its first byte has come.
//
// gRPC 1.51's own accept loop stops for good at its first error. This one pauses, and tries again.
class Acceptor {
 public:
  // Both run on the acceptor's thread.
  struct Callbacks {
    std::function<void(NewConnection)> on_connection{};
    // Optional. Gets a line for the log when accepting fails, at most once a minute.
    std::function<void(const std::string&)> on_warning{};
  };

  static absl::StatusOr<std::unique_ptr<Acceptor>> Start(std::vector<ListeningSocket> listeners,
                                                         Callbacks callbacks);
  // Closes the listeners, and the connections that it has not handed on.
  ~Acceptor();

 private:
  using Clock = std::chrono::steady_clock;

  struct SilentConnection {
    NewConnection connection;
    Clock::time_point accepted_at;
  };

  Acceptor(std::vector<ListeningSocket> listeners, Callbacks callbacks);

  bool Watch(int fd, uint32_t events, uint64_t token) const;
  void Run();
  void AcceptBatch(const ListeningSocket& listener);
  void OnAcceptFailed(const ListeningSocket& listener, int error);
  void OnReadable(uint64_t token);
  void CloseOverdue();

  const std::vector<ListeningSocket> listeners_;
  const Callbacks callbacks_;
  const FileDescriptor epoll_;
  const FileDescriptor stop_event_;
  // By their epoll tokens, which rise, so the oldest is first.
  std::map<uint64_t, SilentConnection> silent_;
  uint64_t last_token_ = 0;
  // Whether the last round left connections for the next, because its batch was full.
  bool has_backlog_ = false;
  // Whether accepting failed in the last round.
  bool failing_ = false;
  Clock::time_point next_warning_;
  std::thread thread_;
};

}  // namespace waybill::transport
