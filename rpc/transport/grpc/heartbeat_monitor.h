#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "rpc/transport/transport.h"

namespace waybill::transport {

// Disconnects Waybill's own clients and links once they have been silent for the heartbeat timeout.
//
// gRPC has one keepalive timeout for all connections of a server, and a plain gRPC client needs a long one:
// Node.js answers no ping while it computes. So gRPC pings often and waits long, and this class enforces the
// short timeout on those sockets that carry a stream of frames. Any byte from the peer counts as an answer.
class HeartbeatMonitor {
 public:
  // How often Check() is to be called. Silence is counted in checks and not by the clock, so that a stall of
  // this process, during which it sends no ping, is not held against its peers.
  static std::chrono::milliseconds CheckInterval(std::chrono::milliseconds heartbeat_timeout);

  // Thread-safe. Each notes a socket that is about to be handed to gRPC, which will own it.
  void AddTcpSocket(int fd);
  void AddUnixSocket(int fd);

  // The rest is for the transport's thread.

  // `peer` is gRPC's name for the stream's peer.
  void Watch(StreamId stream, const std::string& peer);
  void Unwatch(StreamId stream) { watched_.erase(stream); }
  bool empty() const { return watched_.empty(); }
  // Shuts down each socket that has been silent for too long. gRPC then ends its streams.
  void Check();

 private:
  struct Socket {
    int fd = -1;
    // gRPC closes the socket without notice, and its descriptor may then come to mean another file.
    ino_t inode = 0;
    bool is_unix = false;
  };
  struct WatchedSocket {
    Socket socket;
    std::optional<uint64_t> byte_counter{};
    int silent_checks = 0;
  };

  void Add(const std::string& peer, const Socket& socket);

  std::mutex mutex_;
  // Guarded by `mutex_`. An entry stays until its descriptor is used for another connection.
  std::map<std::string, Socket> sockets_by_peer_;
  std::map<int, std::string> peers_by_fd_;

  std::map<StreamId, WatchedSocket> watched_;
};

}  // namespace waybill::transport
