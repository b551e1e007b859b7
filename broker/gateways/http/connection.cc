#include "broker/gateways/http/connection.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "absl/strings/str_cat.h"
#include "broker/gateways/http/rate_deadline.h"
#include "broker/gateways/http/request_reader.h"
#include "broker/gateways/http/response_stream.h"
#include "broker/gateways/http/responses.h"

namespace waybill::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using BeastResponse = beast::http::response<beast::http::string_body>;

constexpr size_t kReadBytes = size_t{16} << 10;
// By default the kernel buffers megabytes, which hides whether the client reads.
constexpr int kMaxUnsentBytes = 64 << 10;
// A client that has closed only its sending side still wants a response that is about to come.
constexpr std::chrono::seconds kHalfCloseGrace{1};

BeastResponse ToBeast(Response response, bool keep_alive, bool omit_body) {
  BeastResponse message;
  message.result(response.status);
  if (!response.content_type.empty()) message.set(beast::http::field::content_type, response.content_type);
  if (!response.stream) message.content_length(response.body.size());
  message.set(beast::http::field::connection, keep_alive ? "keep-alive" : "close");
  AddCommonHeaders(response);
  for (const auto& [name, value] : response.headers) message.insert(name, value);
  if (!omit_body) message.body() = std::move(response.body);
  return message;
}

std::string Chunked(const ResponseStream::Chunk& chunk) {
  const char* last = chunk.ending == ResponseStream::Ending::kComplete ? "0\r\n\r\n" : "";
  if (chunk.bytes.empty()) return last;
  return absl::StrCat(absl::Hex(chunk.bytes.size()), "\r\n", chunk.bytes, "\r\n", last);
}

// Run() is the whole life of a connection. An I/O error is an exception, which ends it.
class AsioConnection final : public Connection, public std::enable_shared_from_this<AsioConnection> {
 public:
  AsioConnection(Tcp::socket socket, SSL* tls_session, Shared& shared)
      : shared_(shared), socket_(std::move(socket)), wake_up_(*shared.io), watchdog_(*shared.io) {
    if (tls_session != nullptr) tls_.emplace(socket_, tls_session);
  }

  awaitable<void> Run() {
    socket_.set_option(Tcp::no_delay(true));
    setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentBytes, sizeof(int));
    if (tls_) {
      CloseAt(Clock::now() + shared_.timeouts.lag);
      co_await tls_->async_handshake(asio::ssl::stream_base::server, use_awaitable);
      CloseAt(Clock::time_point::max());
    }
    for (Clock::duration timeout = shared_.timeouts.lag; keep_alive_; timeout = shared_.timeouts.idle) {
      const bool has_request = co_await AwaitRequest(Clock::now() + timeout);
      if (!has_request) break;
      co_await ServeRequest();
    }
    if (!closing_) co_await ShutDown();
  }

  void Close() override {
    if (!socket_.is_open()) return;
    closing_ = true;
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
    wake_up_.cancel();
    watchdog_.cancel();
    shared_.connections.erase(shared_from_this());
  }

  void CloseAfterResponse() override {
    closing_ = true;
    wake_up_.cancel();
    if (!owes_response_) Close();
  }

  std::optional<Clock::time_point> waiting_for_client_since() const override { return waiting_since_; }

 private:
  // A request that the handler is working on.
  struct Pending {
    std::optional<Response> response;
    std::function<void()> on_timeout;
    Clock::time_point timeout_at;
  };

  // Passes calls from any thread to the listener's.
  class Writer final : public ResponseWriter {
   public:
    Writer(std::weak_ptr<asio::io_context> io, std::weak_ptr<AsioConnection> connection,
           std::weak_ptr<Pending> pending)
        : io_(std::move(io)), connection_(std::move(connection)), pending_(std::move(pending)) {}

    void Write(Response response) override {
      Update([response = std::move(response)](Pending* pending) mutable {
        if (pending != nullptr && !pending->response) pending->response = std::move(response);
      });
    }

    void SetTimeout(std::chrono::milliseconds timeout, std::function<void()> on_timeout) override {
      Update([at = Clock::now() + timeout, on_timeout = std::move(on_timeout)](Pending* pending) {
        if (pending == nullptr) return on_timeout();
        pending->on_timeout = on_timeout;
        pending->timeout_at = at;
      });
    }

    void Wake() {
      Update([](Pending* /*pending*/) {});
    }

   private:
    // `change` gets null if the connection no longer waits for this response.
    void Update(std::function<void(Pending*)> change) {
      const std::shared_ptr<asio::io_context> io = io_.lock();
      if (!io) return;
      asio::post(*io, [connection = connection_, pending = pending_, change = std::move(change)] {
        change(pending.lock().get());
        if (const auto open = connection.lock()) open->wake_up_.cancel();
      });
    }

    const std::weak_ptr<asio::io_context> io_;
    const std::weak_ptr<AsioConnection> connection_;
    const std::weak_ptr<Pending> pending_;
  };

  // Counts one request's body in Shared::body_bytes for as long as it lives.
  class BodyReservation {
   public:
    explicit BodyReservation(Shared& shared) : shared_(shared) {}
    BodyReservation(const BodyReservation&) = delete;
    ~BodyReservation() { shared_.body_bytes -= bytes_; }

    // Returns whether the body is within the budget for all bodies.
    bool GrowTo(uint64_t bytes) {
      shared_.body_bytes += bytes - std::exchange(bytes_, bytes);
      return bytes <= kSmallBodyBytes ||
             shared_.body_bytes <= kMaxFullBodies * shared_.handler.MaxBodyBytes();
    }

   private:
    Shared& shared_;
    uint64_t bytes_ = 0;
  };

  // Waits for the first byte of a request. Returns false if none will come.
  awaitable<bool> AwaitRequest(Clock::time_point deadline) {
    waiting_since_ = Clock::now();
    while (!closing_) {
      // Some clients send a line break after a body.
      input_.erase(0, input_.find_first_not_of("\r\n"));
      if (!input_.empty()) co_return true;
      if (input_ended_ || Clock::now() >= deadline) break;
      co_await AwaitEvent(deadline);
    }
    co_return false;
  }

  awaitable<void> ServeRequest() {
    waiting_since_ = Clock::now();
    Response response = co_await ReadAndHandle();
    owes_response_ = true;
    keep_alive_ = keep_alive_ && !has_unread_body_ && !closing_ && !(input_ended_ && input_.empty());
    const std::shared_ptr<ResponseStream> stream = response.stream;
    // Without chunks, only the end of the connection can end a streamed body.
    if (stream && !takes_chunks_) keep_alive_ = false;
    BeastResponse message = ToBeast(std::move(response), keep_alive_, is_head_request_);
    if (stream && takes_chunks_) message.chunked(true);
    co_await Send(message, /*only_head=*/stream != nullptr);
    if (stream && !is_head_request_) co_await SendStream(*stream);
    owes_response_ = false;
  }

  awaitable<Response> ReadAndHandle() {
    RequestReader reader(shared_.handler.MaxBodyBytes());
    BodyReservation reservation(shared_);
    Request& request = reader.request();
    has_unread_body_ = true;
    std::optional<Response> early = co_await ReadPart(reader, reservation);
    is_head_request_ = request.method == "HEAD";
    if (early) co_return *std::move(early);

    keep_alive_ = reader.keeps_alive();
    takes_chunks_ = reader.takes_chunks();
    has_unread_body_ = request.has_body;
    if (tls_) request.certified_name = CertifiedNameIn(tls_->native_handle());
    early = shared_.handler.HandleHead(request);
    if (early) co_return *std::move(early);

    if (reader.expects_continue()) {
      BeastResponse go_on(beast::http::status::continue_, /*version=*/11);
      co_await Send(go_on);
    }
    early = co_await ReadPart(reader, reservation);
    if (early) co_return *std::move(early);
    has_unread_body_ = false;
    co_return co_await Handle(request);
  }

  // Reads the head, or after that the body. Returns a response if the request must be refused.
  awaitable<std::optional<Response>> ReadPart(RequestReader& reader, BodyReservation& reservation) {
    RateDeadline deadline(Clock::now() + shared_.timeouts.lag, shared_.timeouts.lag);
    while (true) {
      const RequestReader::Step step = reader.Read(input_);
      if (step == RequestReader::Step::kError) co_return reader.error();
      if (!reservation.GrowTo(reader.request().body.size()))
        co_return ErrorResponse(absl::ResourceExhaustedError("too many large bodies are under way at once"));
      if (step != RequestReader::Step::kNeedsMore) co_return std::nullopt;
      if (Clock::now() >= deadline.at()) co_return TooSlow();
      const size_t had = input_.size();
      if (!input_ended_) co_await AwaitEvent(deadline.at());
      if (closing_ || input_ended_) throw boost::system::system_error(asio::error::eof);
      deadline.OnTransferred(input_.size() - had, Clock::now());
    }
  }

  Response TooSlow() const {
    return ClientErrorResponse(
        kRequestTimeout,
        absl::StrCat("the request has fallen ", std::chrono::duration<double>(shared_.timeouts.lag).count(),
                     " s behind a rate of ", kMinBytesPerSecond, " bytes a second"));
  }

  // Hands the request to the handler, and waits for its response.
  awaitable<Response> Handle(Request& request) {
    waiting_since_.reset();
    owes_response_ = true;
    const auto pending = std::make_shared<Pending>();
    shared_.handler.Handle(std::move(request),
                           std::make_shared<Writer>(shared_.io, weak_from_this(), pending));
    Clock::time_point latest = Clock::time_point::max();
    while (!pending->response) {
      if (input_ended_ || closing_) latest = std::min(latest, Clock::now() + kHalfCloseGrace);
      const bool is_due = !socket_.is_open() || Clock::now() >= std::min(pending->timeout_at, latest);
      if (pending->on_timeout && is_due) std::exchange(pending->on_timeout, nullptr)();
      if (!socket_.is_open()) throw boost::system::system_error(asio::error::operation_aborted);
      const auto next =
          pending->on_timeout ? std::min(pending->timeout_at, latest) : Clock::time_point::max();
      co_await AwaitEvent(next);
    }
    co_return *std::move(pending->response);
  }

  awaitable<void> Send(BeastResponse& message, bool only_head = false) {
    waiting_since_ = Clock::now();
    // A reader may get further ahead than a sender: its buffer takes bytes in bursts, however evenly it
    // reads.
    RateDeadline deadline(Clock::now() + shared_.timeouts.lag, shared_.timeouts.idle);
    beast::http::response_serializer<beast::http::string_body> serializer(message);
    serializer.split(only_head);
    while (!(only_head ? serializer.is_header_done() : serializer.is_done())) {
      CloseAt(deadline.at());
      awaitable<size_t> write = tls_ ? beast::http::async_write_some(*tls_, serializer, use_awaitable)
                                     : beast::http::async_write_some(socket_, serializer, use_awaitable);
      const size_t bytes = co_await std::move(write);
      deadline.OnTransferred(bytes, Clock::now());
    }
    CloseAt(Clock::time_point::max());
  }

  awaitable<void> SendStream(ResponseStream& stream) {
    stream.SetWaker([writer = std::make_shared<Writer>(shared_.io, weak_from_this(),
                                                       std::weak_ptr<Pending>())] { writer->Wake(); });
    Clock::time_point give_up_at = Clock::time_point::max();
    for (Clock::time_point heartbeat_at = Clock::now() + shared_.timeouts.heartbeat;;) {
      if (input_ended_) give_up_at = std::min(give_up_at, Clock::now() + kHalfCloseGrace);
      if (!socket_.is_open() || Clock::now() >= give_up_at)
        throw boost::system::system_error(asio::error::eof);
      ResponseStream::Chunk chunk = stream.Take();
      if (closing_ && !chunk.ending) {
        chunk.bytes += stream.options().on_listener_stop;
        chunk.ending = ResponseStream::Ending::kBroken;
      }
      if (chunk.bytes.empty() && Clock::now() >= heartbeat_at) chunk.bytes = stream.options().heartbeat;
      if (chunk.bytes.empty() && !chunk.ending) {
        waiting_since_.reset();
        co_await AwaitEvent(std::min(heartbeat_at, give_up_at));
        continue;
      }
      co_await SendChunk(chunk);
      if (chunk.ending == ResponseStream::Ending::kBroken) keep_alive_ = false;
      if (chunk.ending) co_return;
      heartbeat_at = Clock::now() + shared_.timeouts.heartbeat;
    }
  }

  // It has no deadline, since the reader of a stream may pause. The listener closes it if it needs the room.
  awaitable<void> SendChunk(const ResponseStream::Chunk& chunk) {
    waiting_since_ = Clock::now();
    const std::string bytes = takes_chunks_ ? Chunked(chunk) : chunk.bytes;
    awaitable<size_t> write = tls_ ? asio::async_write(*tls_, asio::buffer(bytes), use_awaitable)
                                   : asio::async_write(socket_, asio::buffer(bytes), use_awaitable);
    co_await std::move(write);
  }

  // Lets the client close first. Closing with unread input resets the connection, which can destroy the last
  // response before the client has read it.
  awaitable<void> ShutDown() {
    CloseAt(Clock::now() + shared_.timeouts.lag);
    // TLS's own closure fails if the client is still sending.
    if (tls_ && !has_unread_body_ && input_.empty()) co_return co_await tls_->async_shutdown(use_awaitable);
    socket_.shutdown(Tcp::socket::shutdown_send);
    while (!input_ended_ && !closing_) {
      input_.clear();
      co_await AwaitEvent(Clock::time_point::max());
    }
  }

  // Waits until the deadline, or until input arrives or ends, the handler acts or the connection closes.
  awaitable<void> AwaitEvent(Clock::time_point deadline) {
    StartRead();
    ErrorCode woken;
    wake_up_.expires_at(deadline);
    co_await wake_up_.async_wait(asio::redirect_error(use_awaitable, woken));
  }

  // A read stays under way while the handler works, which is how a client that leaves is noticed.
  void StartRead() {
    if (is_reading_ || input_ended_ || input_.size() > kMaxHeadBytes) return;
    is_reading_ = true;
    const auto on_read = [this, self = shared_from_this()](ErrorCode error, size_t bytes) {
      is_reading_ = false;
      input_ended_ = error.failed() && bytes == 0;
      input_.append(read_buffer_.data(), bytes);
      wake_up_.cancel();
    };
    const auto buffer = asio::buffer(read_buffer_);
    tls_ ? tls_->async_read_some(buffer, on_read) : socket_.async_read_some(buffer, on_read);
  }

  // Replaces the earlier deadline.
  void CloseAt(Clock::time_point deadline) {
    watchdog_.expires_at(deadline);
    if (deadline == Clock::time_point::max()) return;
    watchdog_.async_wait([this, self = shared_from_this()](ErrorCode /*cancelled*/) {
      if (watchdog_.expiry() <= Clock::now()) Close();
    });
  }

  Shared& shared_;
  Tcp::socket socket_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  // AwaitEvent() waits on this timer, so cancelling it wakes Run().
  asio::steady_timer wake_up_;
  asio::steady_timer watchdog_;
  std::optional<Clock::time_point> waiting_since_ = Clock::now();

  std::array<char, kReadBytes> read_buffer_{};
  // Received, and not yet parsed.
  std::string input_;
  bool is_reading_ = false;
  bool input_ended_ = false;

  // These describe the latest request.
  bool is_head_request_ = false;
  bool takes_chunks_ = true;
  bool has_unread_body_ = false;
  bool owes_response_ = false;
  bool keep_alive_ = true;
  // The connection is closed, or the listener is stopping.
  bool closing_ = false;
};

}  // namespace

void Connection::Start(Tcp::socket socket, SSL* tls_session, Shared& shared) {
  const auto connection = std::make_shared<AsioConnection>(std::move(socket), tls_session, shared);
  shared.connections.insert(connection);
  asio::co_spawn(*shared.io, connection->Run(),
                 [connection](const std::exception_ptr& /*error*/) { connection->Close(); });
}

}  // namespace waybill::http
