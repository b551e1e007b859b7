// Starts every system's server, runs each workload on each in turn, and prints one line of JSON for each run.
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/bench/peers/peer.h"
#include "tests/servers/rabbitmq_server.h"
#include "tests/support/eventually.h"

namespace waybill::peers {
namespace {

using test_support::LoopbackPort;
using test_support::Process;
using test_support::ProgramPath;
using Words = std::vector<std::string>;

constexpr const char* kQueues = R"("queues": [
  {"vhost": "/", "name": "quorum", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "quorum"}},
  {"vhost": "/", "name": "classic", "durable": false, "auto_delete": false, "arguments": {}}])";

std::string PortOf(const LoopbackPort& port) { return port.address().substr(port.address().find(':') + 1); }

// Of the whole machine, so that the kernel's work for the disk counts too.
double BusySeconds() {
  std::ifstream stat("/proc/stat");
  std::string label;
  double user = 0, nice = 0, system = 0, idle = 0, waiting = 0, interrupts = 0, soft_interrupts = 0;
  stat >> label >> user >> nice >> system >> idle >> waiting >> interrupts >> soft_interrupts;
  return (user + nice + system + interrupts + soft_interrupts) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

class Contest {
 public:
  Contest() {
    for (const LoopbackPort* port : {&redis_port_, &nats_port_, &waybill_port_}) {
      Require(test_support::Eventually(
                  [&] { return test_support::ConnectToLoopback(port->address()).get() >= 0; }),
              "a server has not started");
    }
  }

  // The numbers of calls make each run last a few seconds.
  void RunRound() const {
    for (const int in_flight : {1024, 1}) {
      const Entry entry{"persistent", in_flight};
      const auto calls = [&](int many) { return in_flight == 1 ? 4000 : many; };
      RunWaybill("Waybill", entry, calls(1'000'000), waybill_port_.address());
      RunPeer("Redis Streams", entry, calls(300'000), "redis", PortOf(redis_port_));
      RunPeer("RabbitMQ quorum queue", entry, calls(80'000), "rabbitmq-quorum",
              std::to_string(rabbitmq_.port()));
      RunPeer("NATS JetStream (no fsync)", entry, calls(300'000), "jetstream", PortOf(nats_port_));
    }
    for (const int in_flight : {256, 1}) {
      const Entry entry{"direct", in_flight};
      const auto calls = [&](int many) { return in_flight == 1 ? 10'000 : many; };
      RunWaybill("Waybill", entry, calls(700'000), waybill_port_.address());
      RunWaybill("Waybill, Unix socket", entry, calls(700'000), socket_);
      RunPeer("NATS", entry, calls(700'000), "nats", PortOf(nats_port_));
      RunPeer("RabbitMQ direct reply-to", entry, calls(60'000), "rabbitmq-reply-to",
              std::to_string(rabbitmq_.port()));
      RunPeer("gRPC (no broker)", entry, calls(60'000), "grpc", PortOf(grpc_port_));
    }
  }

 private:
  struct Entry {
    const char* delivery;
    int in_flight;
  };

  static void RunWaybill(const char* system, Entry entry, int calls, const std::string& broker) {
    Run(system, entry,
        {ProgramPath("waybill"), "bench", "--broker", broker, "--delivery", entry.delivery, "--calls",
         std::to_string(calls), "--in-flight", std::to_string(entry.in_flight), "--size",
         std::to_string(kPayloadBytes)});
  }

  static void RunPeer(const char* system, Entry entry, int calls, const char* peer, const std::string& port) {
    Run(system, entry,
        {ProgramPath("peer_bench"), peer, port, std::to_string(calls), std::to_string(entry.in_flight)});
  }

  // It starts once the last run's writes are out, and counts the work that this one leaves behind.
  static void Run(const char* system, Entry entry, const Words& command) {
    sync();
    const double before = BusySeconds();
    const test_support::Finished run = test_support::RunToEnd(command);
    Require(run.exit_code == 0, absl::StrCat(system, " has failed: ", run.err).c_str());
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    std::cout << absl::StrCat(R"({"system":")", system, R"(","delivery":")", entry.delivery,
                              R"(","in_flight":)", entry.in_flight, R"(,"cpu_seconds":)",
                              BusySeconds() - before, R"(,"result":)", test_support::Lines(run.out).at(0),
                              "}\n")
              << std::flush;
  }

  const test_support::ScratchFolder folder_;
  const LoopbackPort redis_port_;
  const LoopbackPort nats_port_;
  const LoopbackPort grpc_port_;
  const LoopbackPort waybill_port_;
  const LoopbackPort http_port_;
  const std::string socket_ = "unix:" + folder_.PathOf("waybill.sock");

  const test_support::RabbitMqServer rabbitmq_{kQueues};
  const Process redis_{
      {"/usr/bin/redis-server", "--bind", "127.0.0.1", "--port", PortOf(redis_port_), "--save", "",
       "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"},
      {.directory = folder_.path()}};
  const Process nats_{{"/usr/sbin/nats-server", "--addr", "127.0.0.1", "--port", PortOf(nats_port_),
                       "--jetstream", "--store_dir", folder_.path()}};
  const Process waybill_{
      {ProgramPath("waybill"), "broker", "--http", http_port_.address(), "--config",
       folder_.Write("waybill.toml", absl::StrCat("[broker]\nlisten = ['", waybill_port_.address(), "', '",
                                                  socket_, "']\n"))},
      {.directory = folder_.path()}};
};

}  // namespace
}  // namespace waybill::peers

int main(int argc, char** argv) {
  try {
    const int rounds = argc > 1 ? std::stoi(argv[1]) : 5;
    const waybill::peers::Contest contest;
    for (int round = 0; round < rounds; ++round) contest.RunRound();
  } catch (const std::exception& failure) {
    std::cerr << "contest: " << failure.what() << "\n";
    return 1;
  }
}
