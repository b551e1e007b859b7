// Only listener.cc includes this header, since Asio is slow to compile.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <utility>
// Asio 1.81 needs <utility> first.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "broker/gateways/http/listener.h"

namespace waybill::http {

// Serves one client's requests, one after another. It belongs to the listener's thread.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  // What the connections of one listener share. Other threads may use only `io`.
  struct Shared {
    Listener::Handler& handler;
    Timeouts timeouts;
    std::shared_ptr<boost::asio::io_context> io = std::make_shared<boost::asio::io_context>();
    // A connection is in this set from Start() until it closes.
    std::set<std::shared_ptr<Connection>> connections{};
    // The size of all request bodies that have no response yet.
    uint64_t body_bytes = 0;
  };

  // Takes ownership of `tls_session`, which is null for plain HTTP.
  static void Start(boost::asio::ip::tcp::socket socket, SSL* tls_session, Shared& shared);
  virtual ~Connection() = default;

  virtual void Close() = 0;
  // Closes at once, unless a request has been read and its response is not yet sent.
  virtual void CloseAfterResponse() = 0;
  // Empty while it is the client that waits for the broker.
  virtual std::optional<Clock::time_point> waiting_for_client_since() const = 0;
};

}  // namespace waybill::http
