#include "broker/gateways/grpc/unary_call.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/grpc/call_plan.h"
#include "broker/gateways/grpc/error_response.h"
#include "broker/gateways/grpc/metadata.h"
#include "broker/gateways/grpc/stream_call.h"
#include "rpc/client/gateway_api.h"
#include "rpc/wire/status.h"

namespace waybill::plain_grpc {
namespace {

using gateway_api::PendingCall;

// Roughly the memory that a message takes beside its payload and headers.
constexpr size_t kMessageOverheadBytes = 512;

size_t MemoryOf(const std::string& request, const Headers& headers) {
  size_t bytes = kMessageOverheadBytes + request.size();
  for (const auto& [name, value] : headers) bytes += name.size() + value.size();
  return bytes;
}

// A queued call takes two steps, acceptance and result. Between them the caller gets the id in the headers,
// and so still has it if its deadline passes or the connection breaks.
class UnaryCall final : public ServerCall {
 public:
  UnaryCall(std::shared_ptr<transport::IncomingCall> incoming, gateway::Gateway& gateway,
            const Limits& limits, std::shared_ptr<CallLimiter::Slot> slot)
      : ServerCall(std::move(incoming)), gateway_(gateway), limits_(limits), slot_(std::move(slot)) {}

  ~UnaryCall() override {
    if (call_ && !call_->done()) OnCallerGone();
  }

 private:
  void OnCallerGone() {
    if (!call_->ends_on_acceptance()) return call_->StopWaiting(absl::CancelledError("the caller has gone"));
    // The request stays in the client until the broker has accepted or refused it.
    slot_->DetachFromCaller();
    call_->OnDone([slot = slot_](const PendingCall& /*call*/) {});
  }

  void Start() override {
    absl::StatusOr<CallPlan> plan = PlanCall(gateway_, incoming());
    if (!plan.ok()) return Refuse(plan.status());
    plan_ = *std::move(plan);
    if (const absl::Status allowed = slot_->SetAddress(plan_.to.ToString()); !allowed.ok())
      return Refuse(allowed);
    if (plan_.streaming != Streaming::kNone)
      return HandOver(
          NewStreamCall(incoming().shared_from_this(), gateway_, limits_, slot_, std::move(plan_)));
    SetTimer(limits_.request_time, [this] { Refuse(NoRequestError(limits_.request_time)); });
    Read([this](std::optional<std::string> request) { OnRequest(std::move(request)); });
  }

  // Without a schema, only its requests show that a method streams. So nothing is sent on before the caller
  // has closed its side.
  void OnRequest(std::optional<std::string> request) {
    if (!request) return Refuse(NotUnary(plan_, "has ended without a request"));
    const absl::Status reserved = slot_->ReserveRequest(MemoryOf(*request, plan_.options.headers));
    if (!reserved.ok()) return Refuse(reserved);
    request_ = *std::move(request);
    SetTimer(limits_.closing_time, [this] { Refuse(NotUnary(plan_, "stays open for more requests")); });
    Read([this](const std::optional<std::string>& another) {
      another ? Refuse(NotUnary(plan_, "has sent a second request")) : Forward();
    });
  }

  void Forward() {
    ClearTimer();
    if (const absl::Status keyed = AddKeyAndTenant(request_, plan_); !keyed.ok()) return Refuse(keyed);
    absl::StatusOr<gateway::ClientPool::Lease> client = gateway_.LeaseClient(plan_.account, plan_.source);
    if (!client.ok()) return Refuse(client.status());
    client_ = *std::move(client);
    plan_.is_direct() ? ForwardDirect() : ForwardQueued();
  }

  void ForwardDirect() {
    plan_.options.timeout =
        std::min(incoming().TimeLeft(), plan_.options.timeout.value_or(absl::InfiniteDuration()));
    Await(Send(/*wants_result=*/true), &UnaryCall::OnResult);
  }

  void ForwardQueued() {
    // With a timeout of zero, a full lane refuses at once. Waiting would stall every other call on this
    // thread.
    if (const auto timeout = std::exchange(plan_.options.timeout, absl::ZeroDuration())) {
      SetTimer(*timeout, [this] {
        Abort(absl::DeadlineExceededError("waybill-timeout has passed, which only stops the waiting"));
      });
    }
    Await(Send(plan_.has_result), &UnaryCall::OnAccepted);
  }

  PendingCall Send(bool wants_result) {
    RawCall call{.method = plan_.method, .payload = std::move(request_), .wants_result = wants_result};
    return PendingCall::Start(*client_, plan_.to, std::move(call), plan_.options,
                              gateway_api::WaitFor::kAcceptance);
  }

  void Await(PendingCall call, void (UnaryCall::*then)(absl::StatusOr<std::string>)) {
    call_ = std::move(call);
    call_->OnDone([resume = BindToThread([this, then] { (this->*then)(call_->result()); })](
                      const PendingCall& /*call*/) { resume(); });
  }

  void OnAccepted(absl::StatusOr<std::string> accepted) {
    if (const std::string warning = call_->warning(); !warning.empty())
      incoming().AddHeader("waybill-warning", warning);
    if (!accepted.ok() || !plan_.waits_for_result) return OnResult(std::move(accepted));
    slot_->ReleaseBytes();
    AddIdHeader();
    incoming().SendHeaders();
    Await(PendingCall::Attach(*client_, call_->id()), &UnaryCall::OnResult);
  }

  void OnResult(absl::StatusOr<std::string> result) {
    if (!result.ok()) return Fail(result.status());
    if (const absl::Status reserved = slot_->ReserveReply(result->size()); !reserved.ok()) {
      const absl::Status dropped(
          reserved.code(), absl::StrCat("the call ran, but its reply was not sent: ", reserved.message()));
      return Fail(wire::With(wire::With(dropped, wire::RAN), call_->id()));
    }
    if (!has_id_header_) {
      for (const auto& [name, value] : ServerHeaders()) incoming().AddHeader(name, value);
    }
    transport::IncomingCall::Metadata trailers = ServerTrailers(/*with_headers=*/has_id_header_);
    trailers.emplace(kIdMetadata, call_->id().ToString());
    AddIdHeader();
    Finish({.trailers = std::move(trailers), .reply = *std::move(result)}, slot_);
  }

  // An error adds no header: gRPC's own retry policies apply only to a call that has had none.
  void Fail(const absl::Status& error) {
    Finish(ErrorResponse(error, ServerTrailers(/*with_headers=*/true)), slot_);
  }

  void Abort(const absl::Status& why) override {
    if (!call_) return Finish(RefusalResponse(why), slot_);
    if (!call_->ends_on_acceptance()) call_->StopWaiting(why);
    // The call may have ended just before. Its acceptance must not be returned as the handler's result.
    const bool only_accepted = call_->ends_on_acceptance() && plan_.waits_for_result;
    if (!call_->done() || (only_accepted && call_->result().ok())) return Fail(wire::With(why, call_->id()));
    OnResult(call_->result());
  }

  void AddIdHeader() {
    if (!std::exchange(has_id_header_, true)) incoming().AddHeader(kIdMetadata, call_->id().ToString());
  }

  // What a gRPC endpoint sent with its answer. Its headers go among the trailers if it is too late for
  // headers.
  transport::IncomingCall::Metadata ServerHeaders() const {
    const auto from_server = call_->metadata();
    return from_server ? MetadataOf(from_server->headers()) : transport::IncomingCall::Metadata();
  }
  transport::IncomingCall::Metadata ServerTrailers(bool with_headers) const {
    transport::IncomingCall::Metadata trailers;
    if (with_headers) trailers = ServerHeaders();
    if (const auto from_server = call_->metadata()) trailers.merge(MetadataOf(from_server->trailers()));
    return trailers;
  }

  gateway::Gateway& gateway_;
  const Limits& limits_;
  const std::shared_ptr<CallLimiter::Slot> slot_;
  CallPlan plan_;
  std::string request_;
  gateway::ClientPool::Lease client_;
  std::optional<PendingCall> call_;
  bool has_id_header_ = false;
};

}  // namespace

std::shared_ptr<ServerCall> NewUnaryCall(std::shared_ptr<transport::IncomingCall> incoming,
                                         gateway::Gateway& gateway, const Limits& limits,
                                         std::shared_ptr<CallLimiter::Slot> slot) {
  return std::make_shared<UnaryCall>(std::move(incoming), gateway, limits, std::move(slot));
}

}  // namespace waybill::plain_grpc
