// Runs one workload against one peer's server, and prints the JSON of `waybill bench`.
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <map>

#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

// The service writes one byte when it is ready, and one when it has handled the last call.
std::string MeasureWithService(const Peer& peer, const Workload& workload) {
  std::array<int, 2> news{};
  Require(pipe(news.data()) == 0, "cannot make a pipe");
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const auto tell = [&] { Require(write(news[1], ".", 1) == 1, "the caller has gone"); };
    peer.serve(workload, tell);
    tell();
    // Its last answers may still be on their way out.
    pause();
  }
  close(news[1]);
  const auto hear = [&] {
    char byte = 0;
    Require(read(news[0], &byte, 1) == 1, "the service has failed");
  };
  Meter meter(workload);
  hear();
  peer.call(workload, meter);
  hear();
  return meter.Json();
}

std::string Measure(const Peer& peer, const Workload& workload) {
  if (peer.serve != nullptr) return MeasureWithService(peer, workload);
  Meter meter(workload);
  peer.call(workload, meter);
  return meter.Json();
}

}  // namespace
}  // namespace waybill::peers

int main(int argc, char** argv) {
  namespace peers = waybill::peers;
  const std::map<std::string, peers::Peer> known = {{"redis", peers::RedisStreams()},
                                                    {"rabbitmq-quorum", peers::RabbitQuorum()},
                                                    {"rabbitmq-reply-to", peers::RabbitReplyTo()},
                                                    {"nats", peers::NatsCore()},
                                                    {"nats-connections", peers::NatsConnections()},
                                                    {"jetstream", peers::NatsJetStream()},
                                                    {"grpc", peers::PlainGrpc()},
                                                    {"grpc-waybill", peers::GrpcThroughWaybill()}};
  if (argc != 5 || !known.contains(argv[1])) {
    std::cerr << "usage: peer_bench PEER PORT CALLS IN_FLIGHT\n";
    return 2;
  }
  try {
    std::cout << peers::Measure(known.at(argv[1]), {.port = std::stoi(argv[2]),
                                                    .calls = std::stoll(argv[3]),
                                                    .in_flight = std::stoll(argv[4])})
              << "\n"
              << std::flush;
  } catch (const std::exception& failure) {
    std::cerr << "peer_bench: " << failure.what() << "\n";
    std::quick_exit(1);
  }
  // The adapters leave their connections and threads to the end of the process.
  std::quick_exit(0);
}
