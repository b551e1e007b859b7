// What each peer's adapter does: the workloads of `waybill bench`, through that peer's own C client.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::peers {

using Clock = std::chrono::steady_clock;

inline constexpr size_t kPayloadBytes = 256;

inline void Require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

struct Workload {
  int port = 0;
  int64_t calls = 0;
  int64_t in_flight = 0;
};

// The caller's books. Calls count from 0, and each one's time runs from Start() to Finish().
class Meter {
 public:
  explicit Meter(const Workload& workload);

  bool may_start() const { return started_ < workload_.calls && started_ - finished_ < workload_.in_flight; }
  bool done() const { return finished_ == workload_.calls; }
  int64_t started() const { return started_; }
  int64_t finished() const { return finished_; }

  // Gives the next call's payload: random bytes, which start with its number.
  std::string_view Start();
  void Finish(int64_t call);
  static int64_t NumberIn(std::string_view payload);

  // As `waybill bench` prints it, for a run that has just ended.
  std::string Json();

 private:
  const Workload workload_;
  std::string noise_;
  std::string payload_;
  std::vector<Clock::time_point> starts_;
  std::vector<Clock::duration> latencies_;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

struct Peer {
  // In a process of its own. Calls `ready`, and returns once it has handled and answered every call.
  // Null where the service already runs.
  void (*serve)(const Workload&, const std::function<void()>& ready);
  // Returns once every call has its OK.
  void (*call)(const Workload&, Meter&);
};

Peer RedisStreams();
Peer RabbitQuorum();
Peer RabbitReplyTo();
Peer NatsCore();
// With one connection for each call in flight.
Peer NatsConnections();
Peer NatsJetStream();
Peer PlainGrpc();
// The same caller, against a Waybill broker behind which `waybill bench-service` runs.
Peer GrpcThroughWaybill();

}  // namespace waybill::peers
