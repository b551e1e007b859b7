#include "rpc/transport/pump.h"

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/transport/listen_check.h"
#include "rpc/transport/stream.h"

namespace waybill::transport {
namespace {

constexpr int kConnectTimeoutMs = 5000;

gpr_timespec In(std::chrono::milliseconds span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(span.count(), GPR_TIMESPAN));
}

// Both ends ping, whether or not data flows, and neither punishes the other for it.
std::map<std::string, int> HeartbeatArguments(std::chrono::milliseconds timeout) {
  const int interval_ms = static_cast<int>(timeout.count() / 5);
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, interval_ms},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 4 * interval_ms},
          {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 0},
          {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}};
}

class AlarmDoorbell final : public Doorbell {
 public:
  explicit AlarmDoorbell(grpc::CompletionQueue& queue) : queue_(&queue) {}

  void Ring() override {
    if (ringing_.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    if (queue_ != nullptr) alarm_.Set(queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }

  void Heard() { ringing_ = false; }

  void Disconnect() {
    const std::scoped_lock lock(mutex_);
    queue_ = nullptr;
  }

 private:
  std::atomic<bool> ringing_ = false;
  std::mutex mutex_;
  grpc::CompletionQueue* queue_;
  grpc::Alarm alarm_;
};

class GrpcPump final : public Pump {
 public:
  GrpcPump(Listener& listener, const PumpOptions& options)
      : heartbeat_timeout_(options.heartbeat_timeout), context_{listener, options.max_frame_bytes} {}

  ~GrpcPump() override {
    doorbell_->Disconnect();
    context_.reading_paused = true;
    for (const auto& [id, stream] : streams_) stream->Abort();
    if (server_) server_->Shutdown(In(std::chrono::milliseconds(0)));
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
    }
    streams_.clear();
    server_.reset();
  }

  absl::StatusOr<std::vector<std::string>> Listen(const std::vector<std::string>& addresses) override {
    std::vector<int> ports(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (absl::Status free = CheckFree(addresses[i]); !free.ok()) return free;
      builder_.AddListeningPort(addresses[i], grpc::InsecureServerCredentials(), &ports[i]);
    }
    for (const auto& [name, value] : HeartbeatArguments(heartbeat_timeout_))
      builder_.AddChannelArgument(name, value);
    builder_.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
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

  // Each stream gets a channel of its own, so that no attempt inherits an earlier one's back-off.
  StreamId Dial(const std::string& address) override {
    grpc::ChannelArguments arguments;
    for (const auto& [name, value] : HeartbeatArguments(heartbeat_timeout_)) arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
    const auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
    const StreamId id = ++last_id_;
    streams_[id] = Stream::Dial(id, context_, channel, *queue_);
    return id;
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

  void Poll(std::chrono::milliseconds timeout) override {
    void* tag = nullptr;
    bool ok = false;
    if (queue_->AsyncNext(&tag, &ok, In(timeout)) != grpc::CompletionQueue::GOT_EVENT) return;
    if (tag == doorbell_.get()) return doorbell_->Heard();
    const auto& operation = *static_cast<Stream::Operation*>(tag);
    Stream& stream = *operation.stream;
    if (stream.id() == accepting_ && ok) AcceptNext();
    stream.Complete(operation, ok);
    if (stream.finished()) streams_.erase(stream.id());
  }

  std::shared_ptr<Doorbell> doorbell() const override { return doorbell_; }

 private:
  Stream* Find(StreamId id) const {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : found->second.get();
  }

  void AcceptNext() {
    accepting_ = ++last_id_;
    streams_[accepting_] = Stream::Accept(accepting_, context_, service_, *queue_);
  }

  std::chrono::milliseconds heartbeat_timeout_;
  StreamContext context_;
  grpc::ServerBuilder builder_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_ = builder_.AddCompletionQueue();
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<AlarmDoorbell> doorbell_ = std::make_shared<AlarmDoorbell>(*queue_);
  std::map<StreamId, std::unique_ptr<Stream>> streams_;
  StreamId last_id_ = 0;
  StreamId accepting_ = 0;
};

}  // namespace

std::unique_ptr<Pump> Pump::Create(Listener& listener, const PumpOptions& options) {
  return std::make_unique<GrpcPump>(listener, options);
}

}  // namespace waybill::transport
