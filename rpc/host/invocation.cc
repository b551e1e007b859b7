#include "rpc/host/invocation.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/exceptions.h"
#include "rpc/host/delivery_queue.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

thread_local Invocation* current_invocation = nullptr;

Delivery DeliveryOf(wire::Rule rule) {
  if (rule == wire::DIRECT) return Delivery::kDirect;
  return rule == wire::TRANSIENT ? Delivery::kTransient : Delivery::kPersistent;
}

bool IsWorthRetrying(absl::StatusCode code) {
  using enum absl::StatusCode;
  return code == kUnavailable || code == kAborted || code == kResourceExhausted ||
         code == kDeadlineExceeded || code == kInternal || code == kUnknown;
}

void SetVerdict(const absl::Status& error, wire::Outcome& outcome) {
  const bool missing = wire::IsMissingMethod(error);
  *outcome.mutable_error() =
      wire::Encode(error, missing || wire::IsHeld(error) ? wire::DID_NOT_RUN : wire::RAN);
  if (missing) return outcome.set_verdict(wire::Outcome::SKIP);
  if (wire::IsHeld(error)) {
    outcome.set_hold(true);
    return outcome.set_verdict(wire::Outcome::RETRY);
  }
  if (const std::optional<absl::Duration> delay = wire::RetryDelayOf(error)) {
    const bool throttled = wire::IsThrottled(error);
    if (throttled) outcome.set_throttle(wire::Outcome::ALL_INSTANCES);
    if (!throttled || *delay > absl::ZeroDuration()) outcome.set_retry_after_ms(CeilMillis(*delay));
    return outcome.set_verdict(wire::Outcome::RETRY);
  }
  const bool retry = IsWorthRetrying(error.code()) && !wire::IsPermanent(error);
  outcome.set_verdict(retry ? wire::Outcome::RETRY : wire::Outcome::FAIL);
}

}  // namespace

Context::Envelope EnvelopeOf(const wire::Message& message, int attempt, int id_offset) {
  const wire::Id& id = message.id();
  Context::Envelope envelope{
      .id = MessageId(id.node(), id.stream(), id.number() + id_offset),
      .caller = absl::StrCat(message.source(), "@", message.id().node()),
      .method = message.method(),
      .delivery = DeliveryOf(message.rule()),
      .key = message.key(),
      .attempt = attempt,
      .parent = FromWire(message.parent()),
      .correlation_id = message.correlation(),
      .accepted_at = absl::FromUnixMillis(message.accepted_at_ms()),
      .topic = message.topic(),
      .priority = static_cast<Priority>(std::clamp<int>(message.priority(), wire::LOW, wire::URGENT)),
      .tenant = message.tenant()};
  for (const wire::Header& header : message.headers())
    envelope.headers.emplace(header.name(), header.value());
  for (const wire::Hop& hop : message.trail()) {
    envelope.trail.push_back({.node = hop.node(), .arrived_at = absl::FromUnixMillis(hop.arrived_at_ms())});
    if (hop.departed_at_ms() != 0)
      envelope.trail.back().departed_at = absl::FromUnixMillis(hop.departed_at_ms());
  }
  if (message.has_request_status()) {
    envelope.request_status =
        message.request_status().code() == 0 ? absl::OkStatus() : wire::Decode(message.request_status());
  }
  return envelope;
}

namespace {

Context::Envelope DeliveredEnvelope(const wire::Delivery& delivery, int index) {
  Context::Envelope envelope = EnvelopeOf(delivery.messages(0), static_cast<int>(delivery.attempt()), index);
  if (delivery.has_now_ms()) envelope.now = absl::FromUnixMillis(delivery.now_ms());
  return envelope;
}

}  // namespace

Invocation::Invocation(std::shared_ptr<DeliveryQueue> deliveries, std::shared_ptr<wire::Delivery> delivery,
                       int index)
    : Context(DeliveredEnvelope(*delivery, index)),
      deliveries_(std::move(deliveries)),
      delivery_(std::move(delivery)),
      index_(index) {
  if (index_ > 0 || !delivery_->has_state()) return;
  effects().stored_state = std::move(*delivery_->mutable_state()->mutable_value());
  effects().stored_state_type = delivery_->state().type();
}

Invocation* Invocation::current() { return current_invocation; }

bool Invocation::DecodeRequest(const google::protobuf::Message& prototype, const std::string& encoded) {
  google::protobuf::Message& request = *requests_.emplace_back(prototype.New());
  if (request.ParsePartialFromString(encoded) && (!request_status().ok() || request.IsInitialized()))
    return true;
  Refuse(wire::Outcome::UNDECODABLE,
         absl::InvalidArgumentError(absl::StrCat("the payload is not a valid ", request.GetTypeName(),
                                                 ", which ", method(), " takes")));
  return false;
}

bool Invocation::PassInterceptors() {
  for (const auto& interceptor : deliveries_->interceptors()) {
    if (absl::Status allowed = interceptor->BeforeHandler(*this); !allowed.ok()) {
      Finish(std::move(allowed));
      return false;
    }
    ++interceptors_passed_;
  }
  return true;
}

void Invocation::Run(absl::FunctionRef<void()> handler) {
  current_invocation = this;
  if (absl::Status ran = CatchExceptions("the handler", handler); !ran.ok()) Finish(std::move(ran));
  current_invocation = nullptr;
  if (dropped_by_exception_) Drop();
}

void Invocation::Finish(RawResult result) {
  if (finished_.exchange(true)) return;
  absl::Status status = effects().unreadable_state.ok() ? result.status() : effects().unreadable_state;
  while (interceptors_passed_ > 0) {
    absl::Status seen = status;
    Interceptor& interceptor = *deliveries_->interceptors()[--interceptors_passed_];
    absl::Status verdict = CatchExceptions("an interceptor", [&] { interceptor.AfterHandler(*this, seen); });
    verdict.Update(std::move(seen));
    if (!verdict.ok()) status = std::move(verdict);
  }
  if (status.ok()) status = wire::CheckPayloadSize(result->size(), deliveries_->max_message_bytes());

  if (status.ok() && turn_outcome_) return deliveries_->Complete(*this, std::move(turn_outcome_));
  if (status.ok() && result->empty() && !HasEffects() && !metadata_)
    return deliveries_->Complete(*this, nullptr);
  auto outcome = std::make_unique<wire::Outcome>();
  if (status.ok()) {
    if (!result->empty()) outcome->set_reply(*std::move(result));
    absl::Status threw = CatchExceptions("an interceptor", [&] { status = Permanent(AddEffects(*outcome)); });
    status.Update(std::move(threw));
  }
  if (!status.ok()) {
    outcome->Clear();
    SetVerdict(status, *outcome);
  }
  if (metadata_) outcome->set_allocated_metadata(metadata_.release());
  deliveries_->Complete(*this, std::move(outcome));
}

void Invocation::FinishTurn(absl::StatusOr<std::unique_ptr<wire::Outcome>> outcome) {
  if (!outcome.ok()) return Finish(outcome.status());
  if (HasEffects())
    return Finish(
        wire::AsHeld(absl::FailedPreconditionError("an interceptor cannot send in a workflow's turn")));
  turn_outcome_ = *std::move(outcome);
  Finish(std::string());
}

void Invocation::FinishWith(std::unique_ptr<wire::Outcome> outcome) {
  if (!finished_.exchange(true)) deliveries_->Complete(*this, std::move(outcome));
}

void Invocation::Drop() {
  // If an exception is unwinding to Run(), that reports it, with a better message than this one.
  if (current_invocation == this && std::uncaught_exceptions() > 0) {
    dropped_by_exception_ = true;
    return;
  }
  Finish(absl::UnavailableError("the handler dropped the call without finishing it"));
}

void Invocation::Refuse(wire::Outcome::Verdict verdict, const absl::Status& why) {
  auto outcome = std::make_unique<wire::Outcome>();
  outcome->set_verdict(verdict);
  *outcome->mutable_error() = wire::Encode(why, wire::DID_NOT_RUN);
  // Without a pause, the broker would bring a queued message straight back.
  constexpr int64_t kUnreachedPauseMs = 250;
  if (verdict == wire::Outcome::UNREACHED) outcome->set_retry_after_ms(kUnreachedPauseMs);
  FinishWith(std::move(outcome));
}

}  // namespace waybill::internal
