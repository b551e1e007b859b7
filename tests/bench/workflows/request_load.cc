#include "tests/bench/workflows/request_load.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tests/bench/trial.h"
#include "tests/support/eventually.h"
#include "tests/support/loopback.h"

namespace waybill::workflow_bench {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using bench::Require;

constexpr int kConnections = 64;

class LoadConnection {
 public:
  explicit LoadConnection(const std::string& address)
      : address_(address), socket_(test_support::ConnectToLoopback(address)) {
    Require(socket_.get() >= 0, "nobody listens at " + address);
  }

  int descriptor() const { return socket_.get(); }

  void Send(Post post) {
    post_ = std::move(post);
    sent_at_ = Clock::now();
    Require(socket_.Send(absl::StrCat("POST ", post_.path, " HTTP/1.1\r\nHost: ", address_,
                                      "\r\nContent-Type: application/json\r\nContent-Length: ",
                                      post_.json.size(), "\r\n\r\n", post_.json)),
            "the server has closed a connection");
  }

  // Returns the request's latency once its answer is complete.
  std::optional<Milliseconds> Receive() {
    std::array<char, 4096> bytes;
    const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    Require(size > 0, "the server has closed a connection");
    answer_.append(bytes.data(), size);
    const size_t head_size = answer_.find("\r\n\r\n");
    if (head_size == std::string::npos || answer_.size() < head_size + 4 + BodySize(head_size))
      return std::nullopt;
    if (!answer_.starts_with("HTTP/1.1 200 ") || answer_.find(post_.expected, head_size) == std::string::npos)
      Require(false, absl::StrCat(post_.path, " has not answered with ", post_.expected, ":\n", answer_));
    answer_.clear();
    return Clock::now() - sent_at_;
  }

 private:
  size_t BodySize(size_t head_size) const {
    constexpr std::string_view kHeader = "\r\ncontent-length:";
    const std::string head = absl::AsciiStrToLower(answer_.substr(0, head_size));
    const size_t at = head.find(kHeader);
    if (at == std::string::npos) Require(false, "an answer has no Content-Length:\n" + answer_);
    return std::stoul(head.substr(at + kHeader.size()));
  }

  std::string address_;
  test_support::Descriptor socket_;
  Post post_;
  Clock::time_point sent_at_;
  std::string answer_;
};

}  // namespace

LoadFigures PostAll(const std::string& address, int first, int count, const std::function<Post(int)>& post) {
  std::vector<LoadConnection> connections;
  std::vector<pollfd> watched;
  while (std::ssize(connections) < std::min(count, kConnections))
    watched.push_back({.fd = connections.emplace_back(address).descriptor(), .events = POLLIN, .revents = 0});

  const Clock::time_point start = Clock::now();
  int sent = 0;
  for (LoadConnection& connection : connections) connection.Send(post(first + sent++));
  std::vector<Milliseconds> latencies;
  const auto patience_ms = static_cast<int>(std::chrono::milliseconds(test_support::kPatience).count());
  while (std::ssize(latencies) < count) {
    Require(poll(watched.data(), watched.size(), patience_ms) > 0, "the server has stopped answering");
    for (size_t i = 0; i < watched.size(); ++i) {
      const std::optional<Milliseconds> latency =
          watched[i].revents == 0 ? std::nullopt : connections[i].Receive();
      if (!latency) continue;
      latencies.push_back(*latency);
      if (sent < count) connections[i].Send(post(first + sent++));
    }
  }
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  std::ranges::sort(latencies);
  return {.per_second = count / elapsed.count(),
          .p50_ms = latencies[latencies.size() / 2].count(),
          .p99_ms = latencies[latencies.size() * 99 / 100].count()};
}

}  // namespace waybill::workflow_bench
