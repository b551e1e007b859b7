#include "broker/gateways/http/dispatch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/common/trace_context.h"
#include "broker/gateways/http/idempotency_key.h"
#include "broker/gateways/http/responses.h"
#include "rpc/client/gateway_api.h"
#include "rpc/wire/status.h"
#include "waybill/admin.h"
#include "waybill/wire_id.h"

namespace waybill::http {
namespace {

using gateway_api::PendingCall;

// Marks this server's own timeout, to tell it from a handler's. No peer can send a detail with this prefix.
constexpr const char* kOwnTimeout = "waybill/given-up";
// How much longer than a call's own time limit its answer from another node may take.
constexpr absl::Duration kRelayGrace = absl::Seconds(2);

// Writes the response to one request when its call is done.
class CallResponder {
 public:
  CallResponder(const RequestContext& context, Renderer render, bool keeps_result, bool may_block)
      : client_(context.client),
        server_(context.server),
        worker_group_(context.worker_group),
        writer_(context.writer),
        render_(std::move(render)),
        keeps_result_(keeps_result),
        may_block_(may_block) {}
  CallResponder(const CallResponder&) = delete;
  CallResponder& operator=(const CallResponder&) = delete;
  ~CallResponder() {
    if (is_counted_) --server_->waiting_requests;
  }

  // Counts the request among those that wait for a result, and fails if they are too many.
  absl::Status CountAsWaiting() {
    is_counted_ = true;
    return server_->AddWaitingRequest();
  }

  static void RespondWhenDone(std::shared_ptr<CallResponder> responder, const PendingCall& call,
                              absl::Duration timeout) {
    responder->writer_->SetTimeout(absl::ToChronoMilliseconds(timeout), [call, timeout] {
      absl::Status why =
          absl::DeadlineExceededError("there is no answer within " + absl::FormatDuration(timeout));
      why.SetPayload(kOwnTimeout, absl::Cord());
      call.StopWaiting(why);
    });
    call.OnDone([responder = std::move(responder)](const PendingCall& done) mutable {
      // A quick response is not worth a switch of threads. A slow one would delay the client's other
      // callbacks.
      constexpr size_t kMaxQuickReplyBytes = 4096;
      const std::shared_ptr<ResponseWriter> writer = responder->writer_;
      if (!responder->may_block_ && done.reply_size() <= kMaxQuickReplyBytes)
        return RunRequestJob(*writer, [&] { return responder->Respond(done); });
      const std::shared_ptr<ServerState> server = responder->server_;
      const std::string group = responder->worker_group_;
      PostRequestJob(server->workers, group, writer,
                     [responder = std::move(responder), done] { return responder->Respond(done); });
    });
  }

 private:
  absl::Status Respond(const PendingCall& call) const {
    const absl::StatusOr<std::string> result = call.result();
    const bool is_still_queued = result.status().GetPayload(kOwnTimeout) && call.accepted();
    if (!result.ok() && !is_still_queued) return result.status();
    const bool has_reply = result.ok() && !call.ends_on_acceptance();
    Response response = render_(
        {.id = call.id(), .subscribers = call.subscribers(), .reply = has_reply ? &*result : nullptr});
    const std::string id = call.id().ToString();
    response.headers.emplace_back("waybill-id", id);
    if (const std::string warning = call.warning(); !warning.empty())
      response.headers.emplace_back("waybill-warning", warning);
    if (!has_reply && keeps_result_) response.headers.emplace_back("Location", "/api/v1/results/" + id);
    writer_->Write(std::move(response));
    return absl::OkStatus();
  }

  // Keeps the client open while the call is under way.
  const Client client_;
  const std::shared_ptr<ServerState> server_;
  const std::string worker_group_;
  const std::shared_ptr<ResponseWriter> writer_;
  const Renderer render_;
  const bool keeps_result_;
  // Whether `render_` may ask a broker.
  const bool may_block_;
  bool is_counted_ = false;
};

// Whether the request asks for something that only a stored message can do.
bool NeedsQueue(const RequestContext& context, const CallOptions& options) {
  return context.request_options.waits_for_result == false || options.delay > absl::ZeroDuration() ||
         options.at || options.debounce > absl::ZeroDuration() || !options.idempotency_key.empty();
}

// Has `request.node()` make the call, and responds.
absl::Status CallThroughAdmin(RequestContext& context, const admin::Request& request, absl::Duration timeout,
                              const Renderer& render) {
  const absl::StatusOr<admin::Response> response = Admin(context.client).Ask(request, timeout + kRelayGrace);
  if (!response.ok()) return response.status();
  const admin::CallOutcome& outcome = response->call();
  const MessageId id = FromWire(outcome.id());
  if (outcome.has_error()) return wire::With(wire::Decode(outcome.error()), id);
  if (!outcome.has_reply() && request.call().interest() != wire::ONE_WAY &&
      context.request_options.waits_for_result != false) {
    return AttachToCall(context, id, timeout, render);
  }
  Response answer =
      render({.id = id, .subscribers = 0, .reply = outcome.has_reply() ? &outcome.reply() : nullptr});
  answer.headers.emplace_back("waybill-id", id.ToString());
  context.writer->Write(std::move(answer));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CallOptions> CallOptionsOf(const RequestContext& context) {
  CallOptions options = context.request_options.options;
  options.headers.merge(gateway::TraceContextIn(context.request.headers));
  absl::StatusOr<std::string> idempotency_key = IdempotencyKeyOf(context.request);
  if (!idempotency_key.ok()) return idempotency_key.status();
  options.idempotency_key = *std::move(idempotency_key);
  options.timeout = options.timeout.value_or(kDefaultWait);
  if (options.timeout <= absl::ZeroDuration() || options.timeout > kMaxWait)
    return absl::InvalidArgumentError("waybill-timeout must be above zero, and at most 5m");
  if (context.request_options.waits_for_result == false && options.delivery == Delivery::kDirect)
    return absl::InvalidArgumentError("a direct call cannot outlive its request; leave out waybill-wait");
  return options;
}

absl::Status DispatchFrom(const std::string& node, RequestContext& context, const Address& to, RawCall call,
                          Renderer render) {
  const absl::StatusOr<CallOptions> options = CallOptionsOf(context);
  if (!options.ok()) return options.status();
  if (call.delivery == Delivery::kDirect && NeedsQueue(context, *options))
    call.delivery = Delivery::kPersistent;
  const bool wants_result = call.wants_result || context.request_options.waits_for_result == true;
  admin::Request request;
  request.set_node(node);
  wire::Message& message = *request.mutable_call() = gateway_api::MessageOf(to, std::move(call), *options);
  message.set_source(context.source);
  const absl::Duration timeout = *options->timeout;
  if (message.rule() == wire::DIRECT) {
    message.set_ttl_ms(std::max<int64_t>(1, absl::ToInt64Milliseconds(timeout)));
  } else if (wants_result) {
    message.set_interest(wire::KEEP_RESULT);
  }
  // A group of its own, so that slow handlers do not delay the requests that ask the node for its status.
  const std::string group = "calls from " + node;
  if (context.server->workers.QueueLength(group) >= kMaxQueuedPerNode)
    return absl::ResourceExhaustedError(
        absl::StrCat(kMaxQueuedPerNode, " calls already wait to go from ", node));
  return ContinueInGroup(
      context, group,
      [request = std::move(request), timeout, render = std::move(render)](RequestContext& moved) {
        return CallThroughAdmin(moved, request, timeout, render);
      });
}

absl::Status Dispatch(RequestContext& context, const Address& to, RawCall call, Renderer render) {
  absl::StatusOr<CallOptions> options = CallOptionsOf(context);
  if (!options.ok()) return options.status();
  if (call.delivery == Delivery::kDirect && NeedsQueue(context, *options))
    call.delivery = Delivery::kPersistent;
  const bool is_direct = options->delivery.value_or(call.delivery) == Delivery::kDirect;
  if (is_direct)
    context.gateway.PassOnAuthorization(context.account, context.request.Header("authorization"),
                                        options->headers);
  const bool waits = is_direct || context.request_options.waits_for_result.value_or(call.wants_result);
  call.wants_result = call.wants_result || waits;

  const absl::Duration timeout = *options->timeout;
  const absl::Duration age = absl::FromChrono(std::chrono::steady_clock::now() - context.received_at);
  if (!is_direct) options->timeout = std::clamp(kMaxWaitToStart - age, absl::ZeroDuration(), timeout);

  // A stream has a location of its own.
  const bool names_result = call.wants_result && !call.stores_replies;
  auto responder =
      std::make_shared<CallResponder>(context, std::move(render), names_result, /*may_block=*/false);
  if (absl::Status room = waits ? responder->CountAsWaiting() : absl::OkStatus(); !room.ok()) return room;
  const PendingCall started =
      PendingCall::Start(context.client, to, std::move(call), *options,
                         waits ? gateway_api::WaitFor::kResult : gateway_api::WaitFor::kAcceptance);
  CallResponder::RespondWhenDone(std::move(responder), started, timeout);
  return absl::OkStatus();
}

absl::Status AttachToCall(RequestContext& context, const MessageId& id, absl::Duration timeout,
                          Renderer render) {
  auto responder =
      std::make_shared<CallResponder>(context, std::move(render), /*keeps_result=*/true, /*may_block=*/true);
  if (absl::Status room = responder->CountAsWaiting(); !room.ok()) return room;
  CallResponder::RespondWhenDone(std::move(responder), PendingCall::Attach(context.client, id), timeout);
  return absl::OkStatus();
}

}  // namespace waybill::http
