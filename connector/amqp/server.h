#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace waybill::connector::amqp {

inline constexpr int kPlainPort = 5672;
inline constexpr int kTlsPort = 5671;

// The most that AMQP allows for a name, a routing key or an id.
inline constexpr size_t kMaxNameBytes = 255;

// Paths of PEM files, which are read again for each connection.
struct Certificates {
  // The authority that has signed the server's certificate. By default the system's authorities.
  std::string authority{};
  // For a server that asks its clients for one.
  std::string certificate{};
  std::string key{};

  friend bool operator==(const Certificates&, const Certificates&) = default;
};

// A RabbitMQ server, and how to use it.
struct Server {
  std::string host = "localhost";
  int port = kPlainPort;
  std::string virtual_host = "/";
  std::string user = "guest";
  std::string password = "guest";
  // The server's certificate and name are always verified.
  bool tls = false;
  Certificates certificates{};
  // The most unacknowledged messages that a consumer holds, or 0 for any number.
  uint16_t prefetch = 1000;
  // Whether a missing queue is declared, as a durable one.
  bool create_queues = false;

  friend bool operator==(const Server&, const Server&) = default;
};

// Where messages are published. Without an exchange, the routing key is a queue's name.
struct Target {
  std::string exchange{};
  std::string routing_key{};

  friend bool operator==(const Target&, const Target&) = default;
};

}  // namespace waybill::connector::amqp
