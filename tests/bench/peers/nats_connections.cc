// Calls through NATS on many connections, from one thread. It speaks the protocol itself, since nats.c takes
// several threads for each connection.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

// It has one call in flight at a time, so one subject serves for all its replies.
class NatsCaller {
 public:
  // Returns once the server has the subscription.
  NatsCaller(int port, int64_t index)
      : socket_(socket(AF_INET, SOCK_STREAM, 0)),
        request_line_(absl::StrCat("PUB core r.", index, " ", kPayloadBytes, "\r\n")),
        reply_line_(absl::StrCat("MSG r.", index, " 1 0")) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    Require(connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "cannot connect");
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Send(
        absl::StrCat(R"(CONNECT {"verbose":false,"pedantic":false})", "\r\nSUB r.", index, " 1\r\nPING\r\n"));
    while (!ReadLines("PONG")) {
    }
  }

  int descriptor() const { return socket_; }

  void StartCall(Meter& meter) {
    if (!meter.may_start()) return;
    call_ = meter.started();
    Send(output_.assign(request_line_).append(meter.Start()).append("\r\n"));
  }

  void OnReadable(Meter& meter) {
    if (!ReadLines(reply_line_)) return;
    meter.Finish(call_);
    StartCall(meter);
  }

 private:
  void Send(std::string_view bytes) const {
    Require(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "cannot send");
  }

  // Reads once, and tells whether the line has come. Replies are empty, so all input is lines.
  bool ReadLines(std::string_view wanted) {
    std::array<char, 1024> buffer;
    const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
    Require(size > 0, "the server has closed a connection");
    input_.append(buffer.data(), size);
    bool found = false;
    for (size_t end = input_.find("\r\n"); end != std::string::npos; end = input_.find("\r\n")) {
      const std::string_view line(input_.data(), end);
      Require(!line.starts_with("-ERR"), input_.c_str());
      if (line == "PING") Send("PONG\r\n");
      found = found || line == wanted;
      input_.erase(0, end + 2);
    }
    return found;
  }

  int socket_;
  std::string request_line_;
  std::string reply_line_;
  std::string input_;
  std::string output_;
  int64_t call_ = -1;
};

void CallOnManyConnections(const Workload& workload, Meter& meter) {
  constexpr int kPatienceMs = 30'000;
  const int poller = epoll_create1(0);
  std::vector<NatsCaller> callers;
  for (int64_t index = 0; index < workload.in_flight; ++index) {
    const int descriptor = callers.emplace_back(workload.port, index).descriptor();
    epoll_event event{.events = EPOLLIN, .data = {.u64 = static_cast<uint64_t>(index)}};
    Require(epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) == 0, "cannot watch a connection");
  }
  for (NatsCaller& caller : callers) caller.StartCall(meter);
  std::vector<epoll_event> events(callers.size());
  while (!meter.done()) {
    const int ready = epoll_wait(poller, events.data(), static_cast<int>(events.size()), kPatienceMs);
    Require(ready > 0 || (ready < 0 && errno == EINTR), "a call has no reply");
    for (int i = 0; i < ready; ++i) callers[events[i].data.u64].OnReadable(meter);
  }
}

}  // namespace

Peer NatsConnections() { return {NatsCore().serve, CallOnManyConnections}; }

}  // namespace waybill::peers
