#include "rpc/transport/transport.h"

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "rpc/transport/incoming_call.h"
#include "rpc/transport/listen_check.h"
#include "rpc/transport/stream.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::transport {
namespace {

using std::chrono::milliseconds;

constexpr int kConnectTimeoutMs = 5000;
// Where a standby waits, a broker that has frozen is given up sooner.
constexpr int kStandbyConnectTimeoutMs = 1500;
constexpr milliseconds kStandbyHeartbeatTimeout{4000};
// Accepted streams that have yet to send a frame. One more ends the oldest.
constexpr size_t kMaxStrangers = 1024;
// What gRPC may hold of messages that have not wholly arrived. Past it, gRPC ends streams.
constexpr size_t kMaxBufferedBytes = size_t{2} << 30;

gpr_timespec In(milliseconds span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(span.count(), GPR_TIMESPAN));
}

// Both ends ping, whether or not data flows, and neither punishes the other for it.
std::map<std::string, int> HeartbeatArguments(milliseconds timeout) {
  const int interval_ms = static_cast<int>(timeout.count() / 5);
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, interval_ms},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 4 * interval_ms},
          // Newer releases of gRPC wait this long for a ping's answer, and by default a minute.
          {"grpc.http2.ping_timeout_ms", 4 * interval_ms},
          {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 0},
          {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}};
}

// A thread that polls takes turns at every socket of the process, and hands what it reads to the thread that
// wants it. So one that has no socket of its own must not poll.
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
    if (ringing_.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    if (queue_ != nullptr) alarm_.Set(queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), static_cast<Tag*>(this));
  }

  void Disconnect() {
    const std::scoped_lock lock(mutex_);
    queue_ = nullptr;
  }

 private:
  Stream* Complete(bool /*ok*/) override {
    ringing_ = false;
    return nullptr;
  }

  std::atomic<bool> ringing_ = false;
  std::mutex mutex_;
  grpc::CompletionQueue* queue_;
  grpc::Alarm alarm_;
};

// As a tag, it stands for the arrival of the next call.
class GrpcTransport final : public Transport, private Tag {
 public:
  GrpcTransport(Listener& listener, const TransportOptions& options)
      : options_(options), context_{listener, options.max_frame_bytes, !options.tls.authority.empty()} {}

  ~GrpcTransport() override {
    waker_->Disconnect();
    context_.reading_paused = true;
    for (const auto& [id, stream] : streams_) stream->Abort();
    if (server_) server_->Shutdown(In(milliseconds(0)));
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) static_cast<Tag*>(tag)->Drop();
    streams_.clear();
    arriving_.reset();
    server_.reset();
  }

  absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) override {
    std::vector<int> ports(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (absl::Status free = CheckFree(addresses[i]); !free.ok()) return free;
      builder_.AddListeningPort(addresses[i], ListenCredentials(addresses[i], options_.tls), &ports[i]);
    }
    for (const auto& [name, value] : HeartbeatArguments(options_.heartbeat_timeout))
      builder_.AddChannelArgument(name, value);
    builder_.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder_.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(2 * wire::kMaxHeaderBytes));
    builder_.SetMaxReceiveMessageSize(static_cast<int>(context_.max_frame_bytes));
    builder_.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferedBytes));
    builder_.RegisterAsyncGenericService(&service_);
    server_ = builder_.BuildAndStart();
    if (!server_) return absl::UnavailableError(absl::StrCat("cannot listen on ", addresses.front()));
    AcceptNext();
    std::vector<std::string> bound = addresses;
    for (size_t i = 0; i < bound.size(); ++i) {
      if (absl::StartsWith(bound[i], "unix:")) continue;
      bound[i] = absl::StrCat(bound[i].substr(0, bound[i].rfind(':')), ":", ports[i]);
    }
    return bound;
  }

  std::shared_ptr<grpc::Channel> InProcessChannel() override { return server_->InProcessChannel({}); }

  void TakeOtherCalls(std::function<void(std::shared_ptr<IncomingCall>)> take) override {
    const std::scoped_lock lock(take_mutex_);
    take_other_calls_ = std::move(take);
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

  void Send(StreamId id, const wire::Frame& frame) override {
    if (Stream* stream = Find(id)) stream->Send(frame);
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
    // A read starts with a system call for gRPC's window update, so what the last frame caused goes first.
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
    if (stream->heard() || stream->finished()) strangers_.erase(stream->id());
    if (stream->finished()) streams_.erase(stream->id());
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
    for (const auto& [name, value] : HeartbeatArguments(heartbeat_timeout)) arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                     has_standby ? kStandbyConnectTimeoutMs : kConnectTimeoutMs);
    return grpc::CreateCustomChannel(address, DialCredentials(address, options_.tls), arguments);
  }

  void AcceptNext() {
    arriving_ = std::make_shared<AcceptedCall>();
    arriving_->Request(service_, static_cast<grpc::ServerCompletionQueue&>(*queue_), *this);
  }

  Stream* Complete(bool ok) override {
    if (!ok) return nullptr;
    std::shared_ptr<AcceptedCall> call = std::move(arriving_);
    call->Start();
    AcceptNext();
    if (call->context().method() != kConnectMethod) {
      Hand(std::make_shared<IncomingCall>(std::move(call)));
      return nullptr;
    }
    if (strangers_.size() == kMaxStrangers) Abort(strangers_.extract(strangers_.begin()).value());
    strangers_.insert(++last_id_);
    return (streams_[last_id_] = Stream::Accept(last_id_, context_, std::move(call))).get();
  }

  void Hand(const std::shared_ptr<IncomingCall>& exchange) {
    const std::scoped_lock lock(take_mutex_);
    if (take_other_calls_) return take_other_calls_(exchange);
    exchange->Finish({.code = absl::StatusCode::kUnavailable,
                      .message = "this Waybill broker takes no plain gRPC calls at present",
                      .trailers = {{"waybill-progress", "did-not-run"}}});
  }

  const TransportOptions options_;
  StreamContext context_;
  grpc::ServerBuilder builder_;
  grpc::AsyncGenericService service_;
  const std::unique_ptr<grpc::CompletionQueue> queue_ =
      options_.in_process ? QueueWithoutSockets() : builder_.AddCompletionQueue();
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<AlarmWaker> waker_ = std::make_shared<AlarmWaker>(*queue_);
  std::shared_ptr<AcceptedCall> arriving_;
  std::map<StreamId, std::unique_ptr<Stream>> streams_;
  std::set<StreamId> strangers_;
  StreamId last_id_ = 0;
  StreamId last_active_ = 0;
  // For each list of addresses.
  std::map<std::string, size_t> attempts_;

  std::mutex take_mutex_;
  std::function<void(std::shared_ptr<IncomingCall>)> take_other_calls_;
};

}  // namespace

std::unique_ptr<Transport> Transport::Create(Listener& listener, const TransportOptions& options) {
#ifdef NDEBUG
  // As in any release build of Abseil. Debian's is none, and books each of gRPC's locks in one global graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#endif
  return std::make_unique<GrpcTransport>(listener, options);
}

}  // namespace waybill::transport
