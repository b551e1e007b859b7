// The only file with Asio, which is slow to compile.
#include "broker/gateways/http/listener.h"

#include <netinet/tcp.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <set>
#include <thread>
#include <utility>

#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/connection.h"

namespace waybill::http {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Error = boost::system::error_code;
// One type for all, so that each of Asio's operations is compiled once.
using OnTransfer = std::function<void(const Error&, size_t)>;
using OnEvent = std::function<void(const Error&)>;
using Chore = std::function<void()>;

constexpr size_t kReadBytes = size_t{16} << 10;
// Left alone, the kernel takes megabytes, and so hides whether the client reads.
constexpr int kMostUnsentBytes = 64 << 10;
constexpr std::chrono::milliseconds kAcceptPause{50};
constexpr std::chrono::seconds kStopGrace{2};

class Peer;

// What the connections share. Only `io` is for other threads.
struct Commons {
  Listener::Handler& handler;
  std::shared_ptr<asio::io_context> io = std::make_shared<asio::io_context>();
  std::set<std::shared_ptr<Peer>> peers{};
  uint64_t body_bytes = 0;
  bool stopping = false;
};

// A socket, plain or with TLS, and the connection that it carries.
class Peer final : public std::enable_shared_from_this<Peer>, public Connection::Socket {
 public:
  Peer(Commons& commons, Tcp::socket socket)
      : commons_(commons),
        socket_(std::move(socket)),
        alarm_(*commons.io),
        connection_(*this, commons.handler, commons.body_bytes) {}

  // Takes the session, which is null for plain HTTP.
  void Start(SSL* session) {
    Error ignored;
    std::ignore = socket_.set_option(Tcp::no_delay(true), ignored);
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMostUnsentBytes, sizeof(int));
    connection_.Start();
    if (session == nullptr) return Read();
    tls_.emplace(socket_, session);
    tls_->async_handshake(asio::ssl::stream_base::server, OnEvent([self = shared_from_this()](Error error) {
                            error ? self->Close() : self->Read();
                          }));
  }

  Connection& connection() { return connection_; }

  void Close() override {
    if (!socket_.is_open()) return;
    const std::shared_ptr<Peer> self = shared_from_this();
    Error ignored;
    std::ignore = socket_.close(ignored);
    alarm_.cancel();
    connection_.OnClosed();
    commons_.peers.erase(self);
    if (commons_.stopping && commons_.peers.empty()) commons_.io->stop();
  }

 private:
  // Also while a request is handled, which is how a client that leaves is noticed.
  void Read() {
    if (is_reading_ || !connection_.wants_bytes()) return;
    is_reading_ = true;
    OnTransfer then = [self = shared_from_this()](Error error, size_t size) {
      if (!self->socket_.is_open()) return;
      if (error) return self->connection_.Finish();
      self->is_reading_ = false;
      self->connection_.OnBytes({self->input_.data(), size});
      self->Read();
    };
    const auto room = asio::buffer(input_);
    tls_ ? tls_->async_read_some(room, std::move(then)) : socket_.async_read_some(room, std::move(then));
  }

  void Write(std::string bytes) override {
    output_ = std::move(bytes);
    WriteFrom(0);
  }

  void WriteFrom(size_t offset) {
    OnTransfer then = [self = shared_from_this(), offset](Error error, size_t size) {
      if (error) return self->Close();
      self->connection_.OnTaken(size);
      if (offset + size < self->output_.size()) return self->WriteFrom(offset + size);
      std::string().swap(self->output_);
      self->connection_.OnWritten();
      self->Read();
    };
    const asio::const_buffer rest(output_.data() + offset, output_.size() - offset);
    tls_ ? tls_->async_write_some(rest, std::move(then)) : socket_.async_write_some(rest, std::move(then));
  }

  void SetAlarm(Connection::Clock::time_point at) override {
    alarm_.expires_at(at);
    alarm_.async_wait(OnEvent([self = shared_from_this(), at](Error error) {
      // An alarm that had already rung could not be cancelled.
      if (!error && self->alarm_.expiry() == at) self->connection_.OnAlarm();
    }));
  }

  void StopSending() override {
    Error ignored;
    std::ignore = socket_.shutdown(Tcp::socket::shutdown_send, ignored);
  }

  std::string CertifiedName() override { return tls_ ? CertifiedNameIn(tls_->native_handle()) : ""; }
  std::shared_ptr<Exchange> NewExchange(uint64_t number) override;

  Commons& commons_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  asio::steady_timer alarm_;
  Connection connection_;
  std::array<char, kReadBytes> input_{};
  std::string output_;
  bool is_reading_ = false;
};

// Hands over from any thread to the listener's.
class PostedExchange final : public Exchange {
 public:
  PostedExchange(std::weak_ptr<asio::io_context> io, std::weak_ptr<Peer> peer, uint64_t number)
      : io_(std::move(io)), peer_(std::move(peer)), number_(number) {}

  void Respond(Response response) override {
    Post([peer = peer_, number = number_, response = std::move(response)] {
      if (const auto there = peer.lock()) there->connection().Respond(number, response);
    });
  }

  void GiveUpAfter(std::chrono::milliseconds patience, Chore give_up) override {
    Post([peer = peer_, number = number_, patience, give_up = std::move(give_up)] {
      const auto there = peer.lock();
      there ? there->connection().GiveUpAfter(number, patience, give_up) : give_up();
    });
  }

 private:
  void Post(Chore task) {
    if (const auto io = io_.lock()) asio::post(*io, std::move(task));
  }

  const std::weak_ptr<asio::io_context> io_;
  const std::weak_ptr<Peer> peer_;
  const uint64_t number_;
};

std::shared_ptr<Exchange> Peer::NewExchange(uint64_t number) {
  return std::make_shared<PostedExchange>(commons_.io, weak_from_this(), number);
}

class AsioListener final : public Listener {
 public:
  AsioListener(std::optional<Certificates> certificates, Handler& handler)
      : certificates_(std::move(certificates)), commons_{.handler = handler} {}

  ~AsioListener() override {
    if (!thread_.joinable()) return;
    asio::post(*commons_.io, Chore([this] { Stop(); }));
    thread_.join();
    while (!commons_.peers.empty()) (*commons_.peers.begin())->Close();
  }

  // Throws what Asio does.
  void Listen(const std::string& host, const std::string& port) {
    acceptor_ = Tcp::acceptor(*commons_.io, Tcp::resolver(*commons_.io).resolve(host, port)->endpoint());
    port_ = acceptor_.local_endpoint().port();
    Accept();
    thread_ = std::thread([this] { commons_.io->run(); });
  }

  uint16_t port() const override { return port_; }

 private:
  void Accept() {
    acceptor_.async_accept(arrival_, OnEvent([this](Error error) {
                             if (!commons_.stopping) error ? AcceptLater(error) : Admit();
                           }));
  }

  void Admit() {
    const auto peer = std::make_shared<Peer>(commons_, std::move(arrival_));
    if (commons_.peers.size() < kMaxConnections || MakeRoom()) {
      commons_.peers.insert(peer);
      peer->Start(certificates_ ? certificates_->NewSession() : nullptr);
    }
    Accept();
  }

  void AcceptLater(const Error& why) {
    if (why == asio::error::no_descriptors && MakeRoom()) return Accept();
    timer_.expires_after(kAcceptPause);
    timer_.async_wait(OnEvent([this](Error /*error*/) {
      if (!commons_.stopping) Accept();
    }));
  }

  // Closes the connection that has kept the broker waiting longest, so that slow clients lock nobody out.
  bool MakeRoom() {
    Peer* slowest = nullptr;
    for (const std::shared_ptr<Peer>& peer : commons_.peers) {
      const auto since = peer->connection().stalled_since();
      if (since && (slowest == nullptr || since < slowest->connection().stalled_since()))
        slowest = peer.get();
    }
    if (slowest != nullptr) slowest->Close();
    return slowest != nullptr;
  }

  void Stop() {
    commons_.stopping = true;
    Error ignored;
    std::ignore = acceptor_.close(ignored);
    for (const std::shared_ptr<Peer>& peer : std::set(commons_.peers)) peer->connection().Finish();
    if (commons_.peers.empty()) return commons_.io->stop();
    timer_.expires_after(kStopGrace);
    timer_.async_wait(OnEvent([this](Error /*error*/) { commons_.io->stop(); }));
  }

  std::optional<Certificates> certificates_;
  Commons commons_;
  Tcp::acceptor acceptor_{*commons_.io};
  Tcp::socket arrival_{*commons_.io};
  asio::steady_timer timer_{*commons_.io};
  uint16_t port_ = 0;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address,
                                                         std::optional<Certificates> certificates,
                                                         Handler& handler) {
  const size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  try {
    auto listener = std::make_unique<AsioListener>(std::move(certificates), handler);
    listener->Listen(host, address.substr(colon + 1));
    return listener;
  } catch (const boost::system::system_error& error) {
    return absl::FailedPreconditionError("cannot listen for HTTP on " + address + ": " +
                                         error.code().message());
  }
}

}  // namespace waybill::http
