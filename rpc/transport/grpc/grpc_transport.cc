#include "rpc/transport/grpc/grpc_transport.h"

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "rpc/transport/grpc/grpc_server.h"
#include "rpc/transport/grpc/heartbeat_monitor.h"
#include "rpc/transport/grpc/keepalive.h"
#include "rpc/transport/grpc/stream.h"
#include "rpc/transport/incoming_call.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/limits.h"

namespace waybill::transport {
namespace {

using std::chrono::milliseconds;

gpr_timespec In(milliseconds span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(span.count(), GPR_TIMESPAN));
}

class AlarmWaker final : public Waker, private Tag {
 public:
  explicit AlarmWaker(grpc::CompletionQueue& queue) : queue_(&queue) {}

  void Wake() override {
    if (pending_.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    if (queue_ != nullptr) alarm_.Set(queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), static_cast<Tag*>(this));
  }

  void Disconnect() {
    const std::scoped_lock lock(mutex_);
    queue_ = nullptr;
  }

 private:
  Stream* Complete(bool /*ok*/) override {
    pending_ = false;
    return nullptr;
  }

  std::atomic<bool> pending_ = false;
  std::mutex mutex_;
  grpc::CompletionQueue* queue_;
  grpc::Alarm alarm_;
};

// Runs a callback during Poll(), once for each time that it is started.
class PollTimer final : private Tag {
 public:
  explicit PollTimer(std::function<void()> callback) : callback_(std::move(callback)) {}

  void StartUnlessPending(grpc::CompletionQueue& queue, milliseconds delay) {
    if (!std::exchange(pending_, true)) alarm_.Set(&queue, In(delay), static_cast<Tag*>(this));
  }
  // A queue cannot shut down while a timer is pending.
  void Cancel() {
    if (pending_) alarm_.Cancel();
  }

 private:
  Stream* Complete(bool /*ok*/) override {
    pending_ = false;
    callback_();
    return nullptr;
  }

  const std::function<void()> callback_;
  bool pending_ = false;
  grpc::Alarm alarm_;
};

// It is also the tag that completes when the next call arrives.
class QueueTransport final : public GrpcTransport, private Tag {
 public:
  QueueTransport(Listener& listener, const TransportOptions& options)
      : options_(options), context_{listener, options.max_frame_bytes, !options.tls.authority.empty()} {}

  ~QueueTransport() override {
    waker_->Disconnect();
    context_.reading_paused = true;
    for (const auto& [id, stream] : streams_) stream->Abort();
    heartbeat_timer_.Cancel();
    server_->Shutdown();
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) static_cast<Tag*>(tag)->Drop();
    streams_.clear();
    next_call_.reset();
    server_.reset();
  }

  absl::Status StartServer() override {
    absl::Status started = server_->Start(context_.max_frame_bytes);
    if (started.ok()) AcceptNext();
    return started;
  }

  void Serve(NewConnection connection) override { server_->Serve(std::move(connection)); }

  void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) override {
    const std::scoped_lock lock(handler_mutex_);
    other_call_handler_ = std::move(handler);
  }

  void Dial(StreamId id, const Target& target) override {
    streams_[id] = Stream::Dial(id, context_, ChannelTo(target), *queue_);
  }

  std::string CertifiedName(StreamId id) const override {
    const Stream* stream = Find(id);
    return stream == nullptr ? "" : stream->CertifiedName();
  }

  void Send(StreamId id, wire::OutgoingFrame&& frame) override {
    if (Stream* stream = Find(id)) stream->Send(frame.fields, std::move(frame.encoded));
  }

  bool IsIdle(StreamId id) const override {
    const Stream* stream = Find(id);
    return stream == nullptr || stream->idle();
  }

  void Close(StreamId id) override {
    if (Stream* stream = Find(id)) stream->Close();
  }

  void Abort(StreamId id) override {
    if (Stream* stream = Find(id)) stream->Abort();
  }

  void PauseReading(bool paused) override {
    if (std::exchange(context_.reading_paused, paused) && !paused) {
      for (const auto& [id, stream] : streams_) stream->Advance();
    }
  }

  void SetMaxFrameBytes(size_t bytes) override { context_.max_frame_bytes = bytes; }

  void Poll(milliseconds timeout, std::mutex* held) override {
    // The next read starts only now, after the replies to the last frame: starting it costs a system call.
    if (Stream* last = Find(std::exchange(last_active_, 0))) last->Advance();
    void* tag = nullptr;
    bool ok = false;
    if (held != nullptr) held->unlock();
    const auto outcome = queue_->AsyncNext(&tag, &ok, In(timeout));
    if (held != nullptr) held->lock();
    if (outcome != grpc::CompletionQueue::GOT_EVENT) return;
    const Stream* stream = static_cast<Tag*>(tag)->Complete(ok);
    if (stream == nullptr) return;
    last_active_ = stream->id();
    if (stream->has_received_frame() || stream->finished()) in_handshake_.erase(stream->id());
    if (!stream->finished()) return;
    heartbeats_.Unwatch(stream->id());
    streams_.erase(stream->id());
  }

  std::shared_ptr<Waker> waker() const override { return waker_; }

 private:
  Stream* Find(StreamId id) const {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : found->second.get();
  }

  // Each stream gets a channel of its own, so that no attempt inherits an earlier one's back-off.
  static std::shared_ptr<grpc::Channel> ChannelTo(const Target& target) {
    grpc::ChannelArguments arguments;
    const milliseconds interval = PingInterval(target.heartbeat_timeout);
    for (const auto& [name, value] : KeepaliveArguments(interval, target.heartbeat_timeout - interval))
      arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, static_cast<int>(target.connect_timeout.count()));
    return grpc::CreateCustomChannel(target.address, DialCredentials(target.address, target.tls), arguments);
  }

  void AcceptNext() {
    next_call_ = std::make_shared<AcceptedCall>();
    next_call_->Request(server_->service(), static_cast<grpc::ServerCompletionQueue&>(*queue_), *this);
  }

  Stream* Complete(bool ok) override {
    if (!ok) return nullptr;
    std::shared_ptr<AcceptedCall> call = std::move(next_call_);
    call->Start();
    AcceptNext();
    if (call->context().method() != kConnectMethod) {
      DispatchOtherCall(std::make_shared<IncomingCall>(std::move(call)));
      return nullptr;
    }
    return AcceptStream(std::move(call));
  }

  Stream* AcceptStream(std::shared_ptr<AcceptedCall> call) {
    if (in_handshake_.size() == wire::kMaxStreamsInHandshake)
      Abort(in_handshake_.extract(in_handshake_.begin()).value());
    const StreamId id = NewStreamId();
    in_handshake_.insert(id);
    heartbeats_.Watch(id, call->context().peer());
    ScheduleHeartbeatCheck();
    return (streams_[id] = Stream::Accept(id, context_, std::move(call))).get();
  }

  void ScheduleHeartbeatCheck() {
    if (heartbeats_.empty()) return;
    heartbeat_timer_.StartUnlessPending(*queue_, HeartbeatMonitor::CheckInterval(options_.heartbeat_timeout));
  }

  void DispatchOtherCall(const std::shared_ptr<IncomingCall>& call) {
    const std::scoped_lock lock(handler_mutex_);
    if (other_call_handler_) return other_call_handler_(call);
    call->Finish({.code = absl::StatusCode::kUnavailable,
                  .message = "this Waybill broker takes no plain gRPC calls at present",
                  .trailers = {{"waybill-progress", "did-not-run"}}});
  }

  const TransportOptions options_;
  StreamContext context_;
  HeartbeatMonitor heartbeats_;
  // The destructor resets it, since it must go before the queue.
  std::optional<GrpcServer> server_{std::in_place, options_, heartbeats_};
  const std::unique_ptr<grpc::CompletionQueue> queue_ = server_->NewQueue();
  PollTimer heartbeat_timer_{[this] {
    heartbeats_.Check();
    ScheduleHeartbeatCheck();
  }};
  std::shared_ptr<AlarmWaker> waker_ = std::make_shared<AlarmWaker>(*queue_);
  std::shared_ptr<AcceptedCall> next_call_;
  std::map<StreamId, std::unique_ptr<Stream>> streams_;
  std::set<StreamId> in_handshake_;
  StreamId last_active_ = 0;

  std::mutex handler_mutex_;
  std::function<void(std::shared_ptr<IncomingCall>)> other_call_handler_;
};

}  // namespace

std::unique_ptr<GrpcTransport> GrpcTransport::Create(Listener& listener, const TransportOptions& options) {
#ifdef NDEBUG
  // Debian builds Abseil with deadlock detection on, which records each of gRPC's locks in one global graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#endif
  return std::make_unique<QueueTransport>(listener, options);
}

}  // namespace waybill::transport
