#include "broker/gateways/http/stream_call.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "broker/gateways/http/event_relay.h"
#include "broker/gateways/http/idempotency_key.h"
#include "broker/gateways/http/routes.h"
#include "rpc/client/gateway_api.h"
#include "view/payloads.h"

namespace waybill::http {
namespace {

// Workers that never block, so that a full destination delays no stream.
constexpr const char* kStreamWorkerGroup = "streams";

// Turns a call's replies into events. Destroying it cancels the call.
class ReplyRelay final : public EventRelay {
 public:
  ReplyRelay(const RequestContext& context, HostedMethod method, std::shared_ptr<EventStream> stream)
      : EventRelay(context, kStreamWorkerGroup, std::move(stream)), method_(std::move(method)) {}

  void Start(const Address& to, RawCall call, const CallOptions& options) {
    call_ = gateway_api::PendingStream::Start(client(), to, std::move(call), Streaming::kServer, options,
                                              Waker());
    events().SetHeaders({{"waybill-id", call_->id().ToString()}});
    Begin();
  }

 private:
  bool RelayNext() override {
    const std::optional<std::string> reply = call_->TryRead();
    if (!reply) {
      EndIfDone();
      return false;
    }
    view::JsonObject json;
    view::Payload{*reply, method_.schema->ToJson(*method_.descriptor->output_type(), *reply)}.AddTo(json,
                                                                                                    "reply");
    events().Send(json);
    ++replies_;
    return true;
  }

  void EndIfDone() {
    if (call_->headers() != nullptr) events().Start();
    if (!call_->done()) return;
    const absl::Status status = call_->result().status();
    status.ok() ? events().End(view::JsonObject().Number("replies", replies_)) : events().Fail(status);
  }

  const HostedMethod method_;
  uint64_t replies_ = 0;
  std::unique_ptr<gateway_api::PendingStream> call_;
};

// As with a unary call, one that nobody waits for goes as persistent.
bool IsDirectStream(const RequestContext& context, const HostedMethod& method) {
  const gateway::RequestOptions& asked = context.request_options;
  if (asked.options.delivery) return asked.options.delivery == Delivery::kDirect;
  return method.rules.delivery == codegen::Delivery::kDirect && asked.waits_for_result != false;
}

absl::StatusOr<CallOptions> StreamOptionsOf(const RequestContext& context) {
  CallOptions options = context.request_options.options;
  if (context.request_options.waits_for_result == false)
    return absl::InvalidArgumentError("a direct call cannot outlive its request; leave out waybill-wait");
  if (context.request_options.stream || context.request_options.after ||
      !context.request.Header("last-event-id").empty())
    return absl::InvalidArgumentError(
        "a direct stream cannot go on from a number; for a durable one, GET /api/v1/streams/ID");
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
  const std::string given_key = context.request_options.options.key;
  absl::StatusOr<std::string> payload = EncodeJson(*method.schema, *method.descriptor->input_type(),
                                                   context.request.body, context.request_options.options);
  if (!payload.ok()) return payload.status();
  if (!IsDirectStream(context, method))
    return CallForStoredReplies(context, to, {.method = name, .payload = *std::move(payload)});
  absl::StatusOr<CallOptions> options = StreamOptionsOf(context);
  if (!options.ok()) return options.status();
  // The key field does not count, since a direct stream would hold its key for as long as it is open.
  options->key = given_key;
  const auto events =
      EventStream::Open(context, EventStream::FormatFor(context.request, EventStream::Format::kJsonLines));
  if (!events.ok()) return events.status();
  std::make_shared<ReplyRelay>(context, method, *events)
      ->Start(to, {.method = name, .payload = *std::move(payload)}, *options);
  return absl::OkStatus();
}

}  // namespace waybill::http
