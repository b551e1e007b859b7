#include "broker/gateways/http/stream_call.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "broker/gateways/http/event_stream.h"
#include "broker/gateways/http/idempotency_key.h"
#include "rpc/client/gateway_api.h"
#include "view/payloads.h"

namespace waybill::http {
namespace {

// Workers that never block, so that a full destination delays no stream.
constexpr const char* kStreamWorkerGroup = "streams";
// After this many, a stream lets the others have its worker.
constexpr int kRepliesPerTurn = 256;

// Turns a call's replies into events, on a worker, while the response has room. The response's callbacks own
// it, so a client that leaves destroys it, which cancels the call.
class ReplyRelay : public std::enable_shared_from_this<ReplyRelay> {
 public:
  ReplyRelay(const RequestContext& context, HostedMethod method, std::shared_ptr<EventStream> events)
      : client_(context.client),
        server_(context.server),
        method_(std::move(method)),
        events_(std::move(events)) {}

  void Start(const Address& to, RawCall call, const CallOptions& options) {
    {
      const std::scoped_lock lock(mutex_);
      call_ = gateway_api::PendingStream::Start(client_, to, std::move(call), Streaming::kServer, options,
                                                [this] { Wake(); });
      events_->SetHeaders({{"waybill-id", call_->id().ToString()}});
    }
    events_->SetCallbacks({.on_room = [self = shared_from_this()] { self->Wake(); }});
    Wake();
  }

 private:
  // Thread-safe. It takes no share in this object, since the call's callback must not destroy the call.
  void Wake() {
    if (is_turn_posted_.exchange(true)) return;
    server_->workers.Post(kStreamWorkerGroup, [weak = weak_from_this()] {
      if (const std::shared_ptr<ReplyRelay> self = weak.lock()) self->TakeTurn();
    });
  }

  void TakeTurn() {
    const std::scoped_lock lock(mutex_);
    is_turn_posted_ = false;
    for (int turn = 0; turn < kRepliesPerTurn; ++turn) {
      if (!events_->has_room()) return;
      const std::optional<std::string> reply = call_->TryRead();
      if (!reply) return EndIfDone();
      view::JsonObject json;
      view::Payload{*reply, method_.schema->ToJson(*method_.descriptor->output_type(), *reply)}.AddTo(
          json, "reply");
      events_->Send(json);
      ++replies_;
    }
    Wake();
  }

  void EndIfDone() {
    if (call_->headers() != nullptr) events_->Start();
    if (!call_->done()) return;
    const absl::Status status = call_->result().status();
    status.ok() ? events_->End(view::JsonObject().Number("replies", replies_)) : events_->Fail(status);
  }

  const Client client_;
  const std::shared_ptr<ServerState> server_;
  const HostedMethod method_;
  const std::shared_ptr<EventStream> events_;
  std::atomic<bool> is_turn_posted_ = false;
  std::mutex mutex_;
  uint64_t replies_ = 0;
  // Last, since its callback uses the others.
  std::unique_ptr<gateway_api::PendingStream> call_;
};

absl::StatusOr<CallOptions> StreamOptionsOf(const RequestContext& context, const HostedMethod& method) {
  CallOptions options = context.request_options.options;
  const bool is_direct = options.delivery ? options.delivery == Delivery::kDirect
                                          : method.rules.delivery == codegen::Delivery::kDirect;
  if (!is_direct || context.request_options.waits_for_result == false)
    return absl::InvalidArgumentError(
        "the method streams, so the call must be direct and wait for its replies");
  if (options.timeout && *options.timeout <= absl::ZeroDuration())
    return absl::InvalidArgumentError("waybill-timeout must be above zero");
  absl::StatusOr<std::string> idempotency_key = IdempotencyKeyOf(context.request);
  if (!idempotency_key.ok()) return idempotency_key.status();
  options.idempotency_key = *std::move(idempotency_key);
  context.gateway.PassOnAuthorization(context.account, context.request.Header("authorization"),
                                      options.headers);
  return options;
}

}  // namespace

absl::Status CallStreamingMethod(RequestContext& context, const Address& to, const std::string& name,
                                 const HostedMethod& method) {
  if (method.rules.streaming != codegen::Streaming::kServer)
    return absl::UnimplementedError(name + " streams its requests; call it with gRPC or `waybill call`");
  if (context.Parameter("node").value_or(context.client.node()) != context.client.node())
    return absl::UnimplementedError("another node cannot make a streaming call for this one; leave out node");
  absl::StatusOr<CallOptions> options = StreamOptionsOf(context, method);
  if (!options.ok()) return options.status();
  absl::StatusOr<std::string> payload =
      EncodeJson(*method.schema, *method.descriptor->input_type(), context.request.body, *options);
  if (!payload.ok()) return payload.status();
  // The key field does not count, since a direct stream would hold its key for as long as it is open.
  options->key = context.request_options.options.key;
  const auto events =
      EventStream::Open(context, EventStream::FormatFor(context.request, EventStream::Format::kJsonLines));
  if (!events.ok()) return events.status();
  std::make_shared<ReplyRelay>(context, method, *events)
      ->Start(to, {.method = name, .payload = *std::move(payload)}, *options);
  return absl::OkStatus();
}

}  // namespace waybill::http
