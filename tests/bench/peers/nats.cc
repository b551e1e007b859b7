// NATS: core request and reply, and JetStream on files with a push consumer.
#include <nats/nats.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

// The client holds what it has not sent for a millisecond, or until its buffer is full. With many calls in
// flight, a buffer well below their size is fastest.
constexpr int kNatsBufferBytes = 8192;

void CheckNats(natsStatus status) { Require(status == NATS_OK, natsStatus_GetText(status)); }

natsConnection* ConnectToNats(const Workload& workload, int buffer_bytes = kNatsBufferBytes) {
  natsOptions* options = nullptr;
  CheckNats(natsOptions_Create(&options));
  CheckNats(natsOptions_SetURL(options, ("nats://127.0.0.1:" + std::to_string(workload.port)).c_str()));
  CheckNats(natsOptions_SetSendAsap(options, workload.in_flight == 1));
  CheckNats(natsOptions_SetIOBufSize(options, buffer_bytes));
  natsConnection* connection = nullptr;
  CheckNats(natsConnection_Connect(&connection, options));
  return connection;
}

// The subscription's thread calls `handle` for each message, until that has returned true.
class Subscriber {
 public:
  explicit Subscriber(std::function<bool(natsMsg*)> handle) : handle_(std::move(handle)) {}

  static void OnMessage(natsConnection* /*connection*/, natsSubscription* /*subscription*/, natsMsg* message,
                        void* self) {
    static_cast<Subscriber*>(self)->Handle(message);
  }

  void Subscribe(natsConnection* connection, const char* subject) {
    natsSubscription* subscription = nullptr;
    CheckNats(natsConnection_Subscribe(&subscription, connection, subject, OnMessage, this));
    CheckNats(natsConnection_Flush(connection));
  }

  // Runs `begin` apart from `handle`, and waits for the end.
  void Run(const std::function<void()>& begin) {
    std::unique_lock lock(mutex_);
    begin();
    ended_.wait(lock, [this] { return done_; });
  }

 private:
  void Handle(natsMsg* message) {
    const std::scoped_lock lock(mutex_);
    done_ = handle_(message);
    natsMsg_Destroy(message);
    if (done_) ended_.notify_one();
  }

  const std::function<bool(natsMsg*)> handle_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool done_ = false;
};

// The call's number travels in the reply's subject, as the client's own requests do it.
void Request(const Workload& workload, Meter& meter, const char* subject, int buffer_bytes) {
  static constexpr std::string_view kInbox = "replies.";
  natsConnection* connection = ConnectToNats(workload, buffer_bytes);
  const auto fill = [&] {
    while (meter.may_start()) {
      const std::string inbox = std::string(kInbox) + std::to_string(meter.started());
      const std::string_view payload = meter.Start();
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): with its size
      CheckNats(
          natsConnection_PublishRequest(connection, subject, inbox.c_str(), payload.data(), kPayloadBytes));
    }
  };
  Subscriber replies([&](natsMsg* reply) {
    const std::string_view answer(natsMsg_GetData(reply), natsMsg_GetDataLength(reply));
    Require(!natsMsg_IsNoResponders(reply) && answer.find("error") == std::string_view::npos,
            "a call has failed");
    meter.Finish(std::strtoll(natsMsg_GetSubject(reply) + kInbox.size(), nullptr, 10));
    fill();
    return meter.done();
  });
  replies.Subscribe(connection, "replies.*");
  replies.Run(fill);
}

void ServeCore(const Workload& workload, const std::function<void()>& ready) {
  // Replies are a tenth of the size of calls.
  natsConnection* connection = ConnectToNats(workload, kNatsBufferBytes / 8);
  int64_t handled = 0;
  Subscriber calls([&](natsMsg* call) {
    CheckNats(natsConnection_Publish(connection, natsMsg_GetReply(call), nullptr, 0));
    return ++handled == workload.calls;
  });
  calls.Subscribe(connection, "core");
  calls.Run(ready);
}

void ServeJetStream(const Workload& workload, const std::function<void()>& ready) {
  constexpr int64_t kAcknowledgeEvery = 256;
  jsCtx* context = nullptr;
  CheckNats(natsConnection_JetStream(&context, ConnectToNats(workload), nullptr));
  js_DeleteStream(context, "calls", nullptr, nullptr);
  jsStreamConfig stream;
  jsStreamConfig_Init(&stream);
  stream.Name = "calls";
  stream.Storage = js_FileStorage;
  CheckNats(js_AddStream(nullptr, context, &stream, nullptr, nullptr));

  int64_t handled = 0;
  Subscriber calls([&](natsMsg* call) {
    const bool last = ++handled == workload.calls;
    if (last || workload.in_flight == 1 || handled % kAcknowledgeEvery == 0)
      CheckNats(natsMsg_Ack(call, nullptr));
    return last;
  });
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.ManualAck = true;
  options.Config.Durable = "service";
  options.Config.AckPolicy = js_AckAll;
  options.Config.MaxAckPending = 16 * kAcknowledgeEvery;
  natsSubscription* subscription = nullptr;
  CheckNats(js_Subscribe(&subscription, context, "calls", Subscriber::OnMessage, &calls, nullptr, &options,
                         nullptr));
  calls.Run(ready);
}

}  // namespace

Peer NatsCore() {
  return {ServeCore,
          [](const Workload& workload, Meter& meter) { Request(workload, meter, "core", kNatsBufferBytes); }};
}

// A stream answers a request once it has stored it.
Peer NatsJetStream() {
  return {ServeJetStream, [](const Workload& workload, Meter& meter) {
            Request(workload, meter, "calls", 4 * kNatsBufferBytes);
          }};
}

}  // namespace waybill::peers
