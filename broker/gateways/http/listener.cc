#include "broker/gateways/http/listener.h"

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <thread>
#include <utility>

#include "broker/gateways/http/connection.h"

namespace waybill::http {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

constexpr std::chrono::milliseconds kAcceptRetryDelay{50};
constexpr std::chrono::seconds kShutdownGrace{2};

class AsioListener final : public Listener {
 public:
  // Throws what Asio does.
  AsioListener(const std::string& host, const std::string& port, std::optional<Certificates> certificates,
               Handler& handler, Timeouts timeouts)
      : certificates_(std::move(certificates)),
        shared_{.handler = handler, .timeouts = timeouts},
        acceptor_(*shared_.io, Tcp::resolver(*shared_.io).resolve(host, port)->endpoint()),
        port_(acceptor_.local_endpoint().port()) {
    asio::co_spawn(*shared_.io, AcceptConnections(), asio::detached);
    thread_ = std::thread([this] { shared_.io->run(); });
  }

  ~AsioListener() override {
    asio::io_context& io = *shared_.io;
    io.stop();
    thread_.join();
    boost::system::error_code ignored;
    std::ignore = acceptor_.close(ignored);
    for (const auto& connection : std::set(shared_.connections)) connection->CloseAfterResponse();
    io.restart();
    io.run_for(kShutdownGrace);
    for (const auto& connection : std::set(shared_.connections)) connection->Close();
    io.restart();
    io.run();
  }

  uint16_t port() const override { return port_; }

 private:
  // No error ends this loop: the port accepts again as soon as the cause has gone.
  asio::awaitable<void> AcceptConnections() {
    boost::system::error_code error;
    auto noting_error = asio::redirect_error(asio::use_awaitable, error);
    asio::steady_timer delay(*shared_.io);
    while (acceptor_.is_open()) {
      Tcp::socket socket = co_await acceptor_.async_accept(noting_error);
      if (!error) {
        Admit(std::move(socket));
        continue;
      }
      if (error == asio::error::no_descriptors) {
        // The system reports this even if no client is connecting, and then nobody need make room.
        co_await acceptor_.async_wait(Tcp::acceptor::wait_read, noting_error);
        if (!error && CloseSlowestConnection()) continue;
      }
      delay.expires_after(kAcceptRetryDelay);
      if (acceptor_.is_open()) co_await delay.async_wait(noting_error);
    }
  }

  void Admit(Tcp::socket socket) {
    if (!acceptor_.is_open()) return;
    if (shared_.connections.size() >= max_connections_ && !CloseSlowestConnection()) return;
    Connection::Start(std::move(socket), certificates_ ? certificates_->NewSession() : nullptr, shared_);
  }

  // Closes the connection that has waited longest for its client, so that slow clients lock nobody out.
  bool CloseSlowestConnection() {
    const auto slowest = std::ranges::min_element(shared_.connections, {}, [](const auto& connection) {
      return connection->waiting_for_client_since().value_or(Connection::Clock::time_point::max());
    });
    if (slowest == shared_.connections.end() || !(*slowest)->waiting_for_client_since()) return false;
    (*slowest)->Close();
    return true;
  }

  const size_t max_connections_ = MaxConnections();
  std::optional<Certificates> certificates_;
  Connection::Shared shared_;
  Tcp::acceptor acceptor_;
  const uint16_t port_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address,
                                                         std::optional<Certificates> certificates,
                                                         Handler& handler, Timeouts timeouts) {
  const size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  try {
    return std::make_unique<AsioListener>(host, address.substr(colon + 1), std::move(certificates), handler,
                                          timeouts);
  } catch (const boost::system::system_error& error) {
    return absl::FailedPreconditionError("cannot listen for HTTP on " + address + ": " +
                                         error.code().message());
  }
}

}  // namespace waybill::http
