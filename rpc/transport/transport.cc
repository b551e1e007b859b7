#include "rpc/transport/transport.h"

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "rpc/transport/grpc_server.h"
#include "rpc/transport/heartbeat_monitor.h"
#include "rpc/transport/incoming_call.h"
#include "rpc/transport/keepalive.h"
#include "rpc/transport/stream.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/names.h"

namespace waybill::transport {
namespace {

using std::chrono::milliseconds;

constexpr int kConnectTimeoutMs = 5000;
// A client that knows of a standby gives up sooner on a broker that does not answer.
constexpr int kStandbyConnectTimeoutMs = 1500;
constexpr milliseconds kStandbyHeartbeatTimeout{4000};
// The most accepted streams that have yet to send a frame. One more ends the oldest.
constexpr size_t kMaxStreamsInHandshake = 1024;

gpr_timespec In(milliseconds span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(span.count(), GPR_TIMESPAN));
}

// A queue for a transport that has no socket. A polling queue would read the sockets of every other transport
// in the process, and each such read would cost a hand-over to the thread that waits for it.
std::unique_ptr<grpc::CompletionQueue> QueueWithoutSockets() {
  grpc_completion_queue_attributes attributes{};
  attributes.version = 1;
  attributes.cq_completion_type = GRPC_CQ_NEXT;
  attributes.cq_polling_type = GRPC_CQ_NON_POLLING;
  return std::make_unique<grpc::CompletionQueue>(
      grpc_completion_queue_create(grpc_completion_queue_factory_lookup(&attributes), &attributes, nullptr));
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
class GrpcTransport final : public Transport, private Tag {
 public:
  GrpcTransport(Listener& listener, const TransportOptions& options)
      : options_(options), context_{listener, options.max_frame_bytes, !options.tls.authority.empty()} {}

  ~GrpcTransport() override {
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

  absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) override {
    absl::StatusOr<std::vector<std::string>> bound = server_->Start(addresses, context_.max_frame_bytes);
    if (bound.ok()) AcceptNext();
    return bound;
  }

  std::shared_ptr<grpc::Channel> InProcessChannel() override { return server_->InProcessChannel(); }

  void SetPlainCallHandler(std::function<void(std::shared_ptr<IncomingCall>)> handler) override {
    const std::scoped_lock lock(handler_mutex_);
    other_call_handler_ = std::move(handler);
  }

  StreamId Dial(const std::string& addresses) override {
    const StreamId id = ++last_id_;
    streams_[id] =
        Stream::Dial(id, context_, options_.in_process ? options_.in_process : ChannelTo(addresses), *queue_);
    return id;
  }

  std::string CertifiedName(StreamId id) const override {
    const Stream* stream = Find(id);
    return stream == nullptr ? "" : stream->CertifiedName();
  }

  void Send(StreamId id, const wire::Frame& frame) override { Send(id, frame, {}); }

  void Send(StreamId id, const wire::Frame& frame, wire::EncodedFields encoded) override {
    if (Stream* stream = Find(id)) stream->Send(frame, std::move(encoded));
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
  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& addresses) {
    const std::vector<std::string> all = wire::SplitAddresses(addresses);
    const bool has_standby = all.size() > 1;
    const std::string& address = all[has_standby ? attempts_[addresses]++ % all.size() : 0];
    const milliseconds heartbeat_timeout =
        has_standby ? std::min(options_.heartbeat_timeout, kStandbyHeartbeatTimeout)
                    : options_.heartbeat_timeout;
    grpc::ChannelArguments arguments;
    const milliseconds interval = PingInterval(heartbeat_timeout);
    for (const auto& [name, value] : KeepaliveArguments(interval, heartbeat_timeout - interval))
      arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                     has_standby ? kStandbyConnectTimeoutMs : kConnectTimeoutMs);
    return grpc::CreateCustomChannel(address, DialCredentials(address, options_.tls), arguments);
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
    if (in_handshake_.size() == kMaxStreamsInHandshake)
      Abort(in_handshake_.extract(in_handshake_.begin()).value());
    const StreamId id = ++last_id_;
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
  const std::unique_ptr<grpc::CompletionQueue> queue_ =
      options_.in_process ? QueueWithoutSockets() : server_->NewQueue();
  PollTimer heartbeat_timer_{[this] {
    heartbeats_.Check();
    ScheduleHeartbeatCheck();
  }};
  std::shared_ptr<AlarmWaker> waker_ = std::make_shared<AlarmWaker>(*queue_);
  std::shared_ptr<AcceptedCall> next_call_;
  std::map<StreamId, std::unique_ptr<Stream>> streams_;
  std::set<StreamId> in_handshake_;
  StreamId last_id_ = 0;
  StreamId last_active_ = 0;
  // How often each list of addresses has been dialled.
  std::map<std::string, size_t> attempts_;

  std::mutex handler_mutex_;
  std::function<void(std::shared_ptr<IncomingCall>)> other_call_handler_;
};

}  // namespace

std::unique_ptr<Transport> Transport::Create(Listener& listener, const TransportOptions& options) {
#ifdef NDEBUG
  // Debian builds Abseil with deadlock detection on, which records each of gRPC's locks in one global graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#endif
  return std::make_unique<GrpcTransport>(listener, options);
}

}  // namespace waybill::transport
