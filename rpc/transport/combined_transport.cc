#include "rpc/transport/combined_transport.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "rpc/transport/acceptor.h"
#include "rpc/transport/framed/socket_transport.h"
#include "rpc/transport/grpc/grpc_transport.h"
#include "rpc/transport/transport_thread.h"

namespace waybill::transport {
namespace {

class Combined final : public CombinedTransport {
 public:
  Combined(Listener& listener, TransportOptions options)
      : listener_(listener), options_(std::move(options)), sockets_(listener, options_) {}

  absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) override {
    std::vector<ListeningSocket> listeners;
    std::vector<std::string> bound;
    for (const std::string& address : addresses) {
      absl::StatusOr<std::vector<ListeningSocket>> opened = ListeningSocket::Open(address);
      if (!opened.ok()) return opened.status();
      bound.push_back(opened->front().address());
      std::ranges::move(*opened, std::back_inserter(listeners));
    }
    if (absl::Status started = StartServerThreads(); !started.ok()) return started;
    absl::StatusOr<std::unique_ptr<Acceptor>> acceptor =
        Acceptor::Start(std::move(listeners),
                        {.on_connection = [this](NewConnection connection) { Serve(std::move(connection)); },
                         .on_warning = options_.on_warning});
    if (!acceptor.ok()) return acceptor.status();
    acceptor_ = *std::move(acceptor);
    return bound;
  }

  void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) override {
    grpc().SetPlainCallHandler(std::move(handler));
  }

  void Dial(StreamId id, const Target& target) override {
    if (target.protocol == Protocol::kFramed) return sockets_.Dial(id, target);
    if (target.protocol == Protocol::kLocal) return DialLocal(id, target.connector);
    if (!grpc_thread_) {
      grpc_thread_.emplace(
          "wb-grpc", [this](Listener& listener) { return GrpcTransport::Create(listener, options_); },
          events_,
          /*reports_idle=*/true);
    }
    others_[id].thread = &*grpc_thread_;
    Post(*grpc_thread_, [id, target](Transport& transport) { transport.Dial(id, target); });
  }

  std::string CertifiedName(StreamId id) const override {
    const auto other = others_.find(id);
    return other == others_.end() ? "" : other->second.certified_name;
  }

  void Send(StreamId id, wire::OutgoingFrame&& frame) override {
    const auto found = others_.find(id);
    if (found == others_.end()) return sockets_.Send(id, std::move(frame));
    OtherStream& other = found->second;
    if (other.local) return other.local->Send(std::move(frame).Decode());
    if (other.thread == nullptr || other.closing) return;
    other.idle = false;
    other.thread->Send(id, std::move(frame));
    has_commands_ = true;
  }

  bool IsIdle(StreamId id) const override {
    const auto other = others_.find(id);
    return other == others_.end() ? sockets_.IsIdle(id) : other->second.idle;
  }

  void Close(StreamId id) override { End(id, &Transport::Close); }
  void Abort(StreamId id) override { End(id, &Transport::Abort); }

  void Flush() override {
    if (std::exchange(has_commands_, false)) ForEachThread([](TransportThread& thread) { thread.Wake(); });
    sockets_.Flush();
  }

  // The other threads stop by themselves, since their frames are not handled.
  void PauseReading(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) events_.Wake();
    sockets_.PauseReading(paused);
  }

  void SetMaxFrameBytes(size_t bytes) override {
    options_.max_frame_bytes = bytes;
    sockets_.SetMaxFrameBytes(bytes);
    ForEachThread([&](TransportThread& thread) {
      Post(thread, [bytes](Transport& transport) { transport.SetMaxFrameBytes(bytes); });
    });
  }

  void Poll(std::chrono::milliseconds timeout, std::mutex* held) override {
    Flush();
    sockets_.Poll(timeout, held);
    if (paused_) return;
    for (StreamEvent& event : events_.TakeAll()) {
      Handle(event);
      if (event.thread != nullptr) event.thread->OnHandled(event);
    }
  }

  std::shared_ptr<Waker> waker() const override { return sockets_.waker(); }

 private:
  // A stream that is not on one of this thread's sockets.
  struct OtherStream {
    // At most one of these two is set.
    TransportThread* thread = nullptr;
    std::unique_ptr<LocalConnection> local{};
    std::string certified_name{};
    bool idle = true;
    bool closing = false;
  };

  GrpcTransport& grpc() { return static_cast<GrpcTransport&>(grpc_thread_->transport()); }

  absl::Status StartServerThreads() {
    absl::Status started;
    const auto start_grpc = [&](Listener& listener) {
      std::unique_ptr<GrpcTransport> transport = GrpcTransport::Create(listener, options_);
      started = transport->StartServer();
      return transport;
    };
    grpc_thread_.emplace("wb-grpc", start_grpc, events_, /*reports_idle=*/false);
    for (int i = 0; i < options_.socket_threads; ++i) {
      socket_threads_.emplace_back(
          "wb-sockets",
          [this](Listener& listener) { return std::make_unique<SocketTransport>(listener, options_); },
          events_, /*reports_idle=*/false);
    }
    return started;
  }

  // On the acceptor's thread.
  void Serve(NewConnection connection) {
    const bool needs_tls = !options_.tls.authority.empty() && !connection.listener->is_unix();
    if (connection.first_byte != kPreface[0] || needs_tls) return grpc().Serve(std::move(connection));
    if (socket_threads_.empty()) return sockets_.Adopt(std::move(connection.socket));
    TransportThread& thread = socket_threads_[framed_connections_++ % socket_threads_.size()];
    static_cast<SocketTransport&>(thread.transport()).Adopt(std::move(connection.socket));
  }

  void DialLocal(StreamId id, const LocalConnector& connector) {
    others_[id].local = connector(
        {.on_frame =
             [this, id](wire::OutgoingFrame&& frame) {
               events_.Push({.stream = id, .frame = std::make_unique<wire::OutgoingFrame>(std::move(frame))});
             },
         .on_closed = [this, id] { ReportLocalClosed(id); }});
  }

  void ReportLocalClosed(StreamId id) {
    events_.Push({.kind = StreamEvent::Kind::kClosed,
                  .stream = id,
                  .why_closed = absl::UnavailableError("the connection was closed")});
  }

  void End(StreamId id, void (Transport::*end)(StreamId)) {
    const auto found = others_.find(id);
    if (found == others_.end()) return (sockets_.*end)(id);
    OtherStream& other = found->second;
    other.closing = true;
    if (other.thread != nullptr)
      return Post(*other.thread, [id, end](Transport& transport) { (transport.*end)(id); });
    other.local.reset();
    ReportLocalClosed(id);
  }

  void Handle(StreamEvent& event) {
    if (event.thread == nullptr && !others_.contains(event.stream)) return;
    if (event.kind == StreamEvent::Kind::kClosed) {
      others_.erase(event.stream);
      return listener_.OnClosed(event.stream, event.why_closed);
    }
    OtherStream& other = others_[event.stream];
    other.thread = event.thread;
    if (other.closing) return;
    if (event.kind == StreamEvent::Kind::kIdle) {
      other.idle = true;
      return listener_.OnIdle(event.stream);
    }
    if (!event.certified_name.empty()) other.certified_name = std::move(event.certified_name);
    wire::Frame frame = std::move(*event.frame).Decode();
    listener_.OnFrame(event.stream, frame);
  }

  void Post(TransportThread& thread, std::function<void(Transport&)> task) {
    thread.Post(std::move(task));
    has_commands_ = true;
  }

  template <typename Action>
  void ForEachThread(Action action) {
    if (grpc_thread_) action(*grpc_thread_);
    for (TransportThread& thread : socket_threads_) action(thread);
  }

  Listener& listener_;
  TransportOptions options_;
  SocketTransport sockets_;
  SharedQueue<StreamEvent> events_{sockets_.waker()};
  std::optional<TransportThread> grpc_thread_;
  std::deque<TransportThread> socket_threads_;
  absl::flat_hash_map<StreamId, OtherStream> others_;
  bool has_commands_ = false;
  bool paused_ = false;
  // Only for the acceptor's thread.
  size_t framed_connections_ = 0;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace

std::unique_ptr<CombinedTransport> CombinedTransport::Create(Listener& listener,
                                                             const TransportOptions& options) {
  return std::make_unique<Combined>(listener, options);
}

}  // namespace waybill::transport
