#include "rpc/transport/grpc/heartbeat_monitor.h"

#include <linux/tcp.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace waybill::transport {
namespace {

constexpr int kChecksPerTimeout = 10;
// The peer's last byte may have come just after a check, and so be a whole interval older than it seems.
constexpr int kMaxSilentChecks = kChecksPerTimeout - 1;

ino_t InodeOf(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

// Turns "ipv4:127.0.0.1:80" into "127.0.0.1:80", and "ipv6:%5Bfe80::1%252%5D:80" into "fe80::1:80". It also
// takes what TcpPeerOf() gives, and removes the prefix of an IPv4 address that is mapped to IPv6.
std::string NormalizePeer(absl::string_view peer) {
  for (const char* prefix : {"ipv4:", "ipv6:", "::ffff:"}) absl::ConsumePrefix(&peer, prefix);
  std::string name = absl::StrReplaceAll(peer, {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  if (const size_t zone = name.find('%'); zone != std::string::npos) name.erase(zone, name.rfind(':') - zone);
  return name;
}

// "HOST:PORT" in numbers, or nothing if the peer has already gone.
std::string TcpPeerOf(int fd) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const bool named =
      getpeername(fd, address, &size) == 0 && getnameinfo(address, size, host.data(), NI_MAXHOST, port.data(),
                                                          NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV) == 0;
  return named ? absl::StrCat(host.data(), ":", port.data()) : "";
}

// Each of these two gives a number that changes whenever the socket has received something.
uint64_t TcpByteCounter(int fd) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_received;
}

// A Unix socket keeps no statistics, but each read lowers its peek offset by the bytes read: see socket(7).
// gRPC never peeks, so the offset has no other effect.
uint64_t UnixByteCounter(int fd) {
  int offset = 0;
  socklen_t size = sizeof(offset);
  getsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &offset, &size);
  constexpr int kHighest = INT_MAX;
  if (offset < kHighest / 2) setsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &kHighest, sizeof(kHighest));
  return offset;
}

}  // namespace

std::chrono::milliseconds HeartbeatMonitor::CheckInterval(std::chrono::milliseconds heartbeat_timeout) {
  return heartbeat_timeout / kChecksPerTimeout;
}

void HeartbeatMonitor::AddTcpSocket(int fd) {
  Add(NormalizePeer(TcpPeerOf(fd)), {.fd = fd, .inode = InodeOf(fd)});
}

void HeartbeatMonitor::AddUnixSocket(int fd) {
  Add(absl::StrCat("fd:", fd), {.fd = fd, .inode = InodeOf(fd), .is_unix = true});
}

void HeartbeatMonitor::Add(const std::string& peer, const Socket& socket) {
  const std::scoped_lock lock(mutex_);
  const auto stale = sockets_by_peer_.find(std::exchange(peers_by_fd_[socket.fd], peer));
  if (stale != sockets_by_peer_.end() && stale->second.fd == socket.fd) sockets_by_peer_.erase(stale);
  sockets_by_peer_[peer] = socket;
}

void HeartbeatMonitor::Watch(StreamId stream, const std::string& peer) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = sockets_by_peer_.find(NormalizePeer(peer)); found != sockets_by_peer_.end())
    watched_[stream] = {.socket = found->second};
}

void HeartbeatMonitor::Check() {
  for (auto& [stream, watched] : watched_) {
    const Socket& socket = watched.socket;
    if (InodeOf(socket.fd) != socket.inode) continue;
    const uint64_t counter = socket.is_unix ? UnixByteCounter(socket.fd) : TcpByteCounter(socket.fd);
    const bool silent = std::exchange(watched.byte_counter, counter) == counter;
    watched.silent_checks = silent ? watched.silent_checks + 1 : 0;
    if (watched.silent_checks == kMaxSilentChecks) shutdown(socket.fd, SHUT_RDWR);
  }
}

}  // namespace waybill::transport
