// The servers that the contest measures.
#pragma once

#include <optional>
#include <string>

#include "tests/servers/rabbitmq_server.h"

namespace waybill::peers {

std::string PortOf(const test_support::LoopbackPort& port);

// Waybill's broker runs from the start, and each other server from the first use of its port.
class Servers {
 public:
  Servers();

  const test_support::ScratchFolder& folder() const { return folder_; }
  pid_t broker_pid() const { return waybill_.pid(); }
  const test_support::LoopbackPort& broker() const { return waybill_port_; }
  const std::string& broker_socket() const { return socket_; }
  const std::string& broker_http() const { return http_port_.address(); }

  std::string RedisPort();
  std::string NatsPort();
  std::string RabbitMqPort();
  // For the server that peer_bench starts itself.
  std::string GrpcPort() const { return PortOf(grpc_port_); }

 private:
  const test_support::ScratchFolder folder_;
  const test_support::LoopbackPort redis_port_;
  const test_support::LoopbackPort nats_port_;
  const test_support::LoopbackPort grpc_port_;
  const test_support::LoopbackPort waybill_port_;
  const test_support::LoopbackPort http_port_;
  const std::string socket_ = "unix:" + folder_.PathOf("waybill.sock");

  const test_support::Process waybill_;
  std::optional<test_support::Process> redis_;
  std::optional<test_support::Process> nats_;
  std::optional<test_support::RabbitMqServer> rabbitmq_;
};

// `waybill bench-service`, for callers other than `waybill bench`.
class SinkService {
 public:
  static constexpr const char* kApplication = "sink";

  explicit SinkService(const std::string& broker);

  // Throws unless it has handled exactly so many.
  void RequireHandled(int calls) const;

 private:
  const std::string broker_;
  const test_support::Process process_;
};

// A new Restate server with restate/service.js registered. An idle one takes CPU, so it lasts for one run
// only. Throws unless this process has no network but loopback.
class Restate {
 public:
  static constexpr const char* kCallUrl = "http://127.0.0.1:8080/Sink/answer";

  // The folder holds service.js and its node_modules.
  explicit Restate(const std::string& installation);

 private:
  const test_support::ScratchFolder folder_;
  std::optional<test_support::Process> server_;
  std::optional<test_support::Process> service_;
};

}  // namespace waybill::peers
