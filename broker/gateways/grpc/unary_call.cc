#include "broker/gateways/grpc/unary_call.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/grpc/call_plan.h"
#include "broker/gateways/grpc/metadata.h"
#include "rpc/client/connection.h"
#include "rpc/wire/status.h"

namespace waybill::plain_grpc {
namespace {

using internal::CallState;
using internal::RawResult;

// A queued call takes two steps, acceptance and result. Between them the caller gets the id in the headers,
// and so still has it if its deadline passes or the connection breaks.
class UnaryCall final : public Conversation {
 public:
  UnaryCall(std::shared_ptr<transport::IncomingCall> exchange, gateway::Gateway& gateway,
            const Limits& limits, std::shared_ptr<Room::Seat> seat)
      : Conversation(std::move(exchange)), gateway_(gateway), limits_(limits), seat_(std::move(seat)) {}

  ~UnaryCall() override { StopWaiting(absl::CancelledError("the caller has gone")); }

 private:
  void Begin() override {
    absl::StatusOr<CallPlan> plan = PlanCall(gateway_, exchange());
    if (!plan.ok()) return Refuse(plan.status());
    plan_ = *std::move(plan);
    if (const absl::Status seated = seat_->BindFor(plan_.to.ToString()); !seated.ok()) return Refuse(seated);
    SetAlarm(limits_.request_time, [this] {
      Refuse(absl::DeadlineExceededError(absl::StrCat("no request has come in ",
                                                      absl::FormatDuration(limits_.request_time),
                                                      "; Waybill carries only unary calls")));
    });
    Read([this](std::optional<std::string> request) { OnRequest(std::move(request)); });
  }

  // Without a schema, a stream shows only in how its requests come. No part of one may run as a call.
  void OnRequest(std::optional<std::string> request) {
    if (!request) return Refuse(NotUnary(plan_.method, "has ended without a request"));
    if (const absl::Status held = seat_->TryToHold(request->size()); !held.ok()) return Refuse(held);
    request_ = *std::move(request);
    SetAlarm(limits_.closing_time,
             [this] { Refuse(NotUnary(plan_.method, "stays open for more requests")); });
    Read([this](const std::optional<std::string>& another) {
      another ? Refuse(NotUnary(plan_.method, "has sent a second request")) : Start();
    });
  }

  void Start() {
    ClearAlarm();
    if (const absl::Status keyed = AddKey(request_, plan_); !keyed.ok()) return Refuse(keyed);
    absl::StatusOr<Client> client = gateway_.ClientFor(plan_.account, plan_.source);
    if (!client.ok()) return Refuse(client.status());
    client_ = *std::move(client);
    plan_.is_direct() ? StartDirect() : StartQueued();
  }

  void StartDirect() {
    plan_.options.timeout =
        std::min(exchange().TimeLeft(), plan_.options.timeout.value_or(absl::InfiniteDuration()));
    Follow(Send(/*wants_result=*/true), &UnaryCall::OnResult);
  }

  void StartQueued() {
    // Waiting for room in a lane that is backed up would stall every other call at this desk.
    if (const auto timeout = std::exchange(plan_.options.timeout, absl::ZeroDuration())) {
      SetAlarm(*timeout, [this] {
        Dismiss(absl::DeadlineExceededError("waybill-timeout has passed, which only stops the waiting"));
      });
    }
    Follow(Send(plan_.has_result), &UnaryCall::OnAccepted);
  }

  std::shared_ptr<CallState> Send(bool wants_result) {
    RawCall call{.method = plan_.method, .payload = std::move(request_), .wants_result = wants_result};
    return connection().Start(plan_.to, std::move(call), plan_.options, /*await=*/false);
  }

  void Follow(std::shared_ptr<CallState> call, void (UnaryCall::*then)(RawResult)) {
    call_ = std::move(call);
    call_->OnDone([go_on = Here([this, then] { (this->*then)(Outcome()); })](const RawResult&) { go_on(); });
  }

  void OnAccepted(RawResult accepted) {
    if (!accepted.ok() || !plan_.waits_for_result) return OnResult(std::move(accepted));
    seat_->Hold(0);
    AddIdHeader();
    exchange().SendHeaders();
    auto waiting = std::make_shared<CallState>(CallState::Kind::kAwaited, connection().weak_from_this());
    waiting->SetId(call_->id());
    waiting->Accept();
    connection().caller().Attach(waiting);
    Follow(std::move(waiting), &UnaryCall::OnResult);
  }

  // An error adds no header: gRPC's own retry policies apply only to a call that has had none.
  void OnResult(RawResult result) {
    const internal::ReplyMetadata said = call_->metadata();
    transport::IncomingCall::Metadata headers =
        said ? MetadataOf(said->headers()) : transport::IncomingCall::Metadata();
    transport::IncomingCall::Ending ending;
    if (result.ok()) {
      if (!has_id_header_) {
        for (const auto& [name, value] : std::exchange(headers, {})) exchange().AddHeader(name, value);
      }
      AddIdHeader();
      seat_->Hold(result->size());
      ending = {.trailers = {{kIdMetadata, call_->id().ToString()}}, .reply = *std::move(result)};
    } else {
      ending = EndingOf(result.status());
    }
    // The server's headers that have come too late to go as such.
    ending.trailers.merge(headers);
    if (said) ending.trailers.merge(MetadataOf(said->trailers()));
    End(ending, seat_);
  }

  void Dismiss(const absl::Status& why) override {
    if (!call_) return End(EndingOf(wire::With(why, wire::DID_NOT_RUN)), seat_);
    StopWaiting(why);
    // It may have ended just before, and an acceptance must not pass for the result.
    const bool only_accepted = call_->kind() == CallState::Kind::kOneWay && plan_.waits_for_result;
    OnResult(only_accepted && Outcome().ok() ? wire::With(why, call_->id()) : Outcome());
  }

  // Cancels a direct call. A queued one goes on.
  void StopWaiting(const absl::Status& why) {
    if (call_ && !call_->done()) connection().caller().Abandon(call_, why);
  }

  void AddIdHeader() {
    if (!std::exchange(has_id_header_, true)) exchange().AddHeader(kIdMetadata, call_->id().ToString());
  }

  RawResult Outcome() const { return call_->AwaitResult(absl::ZeroDuration()); }
  internal::Connection& connection() const { return internal::Connection::Of(*client_); }

  gateway::Gateway& gateway_;
  const Limits& limits_;
  const std::shared_ptr<Room::Seat> seat_;
  CallPlan plan_;
  std::string request_;
  std::optional<Client> client_;
  std::shared_ptr<CallState> call_;
  bool has_id_header_ = false;
};

}  // namespace

std::shared_ptr<Conversation> NewUnaryCall(std::shared_ptr<transport::IncomingCall> exchange,
                                           gateway::Gateway& gateway, const Limits& limits,
                                           std::shared_ptr<Room::Seat> seat) {
  return std::make_shared<UnaryCall>(std::move(exchange), gateway, limits, std::move(seat));
}

}  // namespace waybill::plain_grpc
