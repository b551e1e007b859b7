#include "broker/core/calls/direct_calls.h"

#include "rpc/wire/status.h"

namespace waybill::core {

void DirectCalls::Open(const CallKey& key, Millis budget, DirectTarget& target, uint64_t token) {
  const Millis deadline = now_.steady + budget;
  calls_.emplace_hint(calls_.end(), key, Call{deadline, &target, token});
  deadlines_.emplace_hint(deadlines_.end(), deadline, key);
  if (deadline >= next_check_) return;
  next_check_ = deadline;
  Schedule();
}

std::optional<DirectCalls::Call> DirectCalls::Remove(const CallKey& key) {
  const auto call = calls_.extract(key);
  if (!call) return std::nullopt;
  deadlines_.erase({call.mapped().deadline, key});
  if (!streams_.empty()) streams_.erase(key);
  return call.mapped();
}

wire::Result& DirectCalls::Answer(const CallKey& key, size_t bytes, bool after_commit) {
  constexpr size_t kOverhead = 128;
  EndSpan(key, absl::StatusCode::kOk);
  Remove(key);
  if (key.caller == kLocalCaller) return local_caller_->StartResult(key);
  OutgoingFrames& frames = after_commit ? effects_.after_commit : effects_.immediate;
  wire::Result& result = *frames.To(key.caller, bytes + kOverhead).add_results();
  result.mutable_id()->set_stream(key.stream);
  result.mutable_id()->set_number(key.number);
  return result;
}

void DirectCalls::Fail(const CallKey& key, const absl::Status& error, wire::Progress progress) {
  EndSpan(key, error.code());
  *Answer(key, error.message().size()).mutable_error() = wire::Encode(error, progress);
}

void DirectCalls::Abort(const CallKey& key, const absl::Status& why) {
  const Call call = *Remove(key);
  Fail(key, why, call.target->Withdraw(call.token));
}

void DirectCalls::Abandon(const CallKey& key) {
  const std::optional<Call> call = Remove(key);
  if (!call) return;
  EndSpan(key, WhyWithdrawn(call->deadline).code());
  call->target->Withdraw(call->token);
}

// A caller that gives up at its own deadline does so a moment before the broker's.
absl::Status DirectCalls::WhyWithdrawn(Millis deadline) const {
  constexpr Millis kSlack = 20;
  return now_.steady + kSlack >= deadline
             ? absl::DeadlineExceededError("the call has no answer by its deadline")
             : absl::CancelledError();
}

void DirectCalls::OnClosed(ConnectionId caller) {
  for (auto call = calls_.lower_bound({.caller = caller});
       call != calls_.end() && call->first.caller == caller; call = calls_.lower_bound({.caller = caller})) {
    Abandon(CallKey(call->first));
  }
}

void DirectCalls::Step(Wakeup& wakeup) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= now_.steady) {
    Abort(CallKey(deadlines_.begin()->second),
          absl::DeadlineExceededError("the call has no answer by its deadline"));
  }
  next_check_ = deadlines_.empty() ? kNever : deadlines_.begin()->first;
  wakeup.AtSteady(next_check_);
}

}  // namespace waybill::core
