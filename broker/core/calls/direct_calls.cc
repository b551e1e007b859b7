#include "broker/core/calls/direct_calls.h"

#include <algorithm>
#include <vector>

#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// Bounds the share of time that sweeps can take.
constexpr Millis kSweepPause = 10;

}  // namespace

void DirectCalls::Open(const CallKey& key, Millis budget, DirectTarget& target, uint64_t token) {
  const Millis deadline = commons_.now.steady + budget;
  calls_.emplace_hint(calls_.end(), key, Call{deadline, &target, token});
  if (deadline >= next_sweep_) return;
  next_sweep_ = deadline;
  Stir();
}

wire::Result& DirectCalls::Answer(const CallKey& key, size_t bytes, bool held) {
  constexpr size_t kOverhead = 128;
  calls_.erase(key);
  Outbox& outbox = held ? commons_.effects.held : commons_.effects.prompt;
  wire::Result& result = *outbox.To(key.caller, bytes + kOverhead).add_results();
  result.mutable_id()->set_stream(key.stream);
  result.mutable_id()->set_number(key.number);
  return result;
}

void DirectCalls::Fail(const CallKey& key, const absl::Status& error, wire::Progress progress) {
  *Answer(key, error.message().size()).mutable_error() = wire::Encode(error, progress);
}

void DirectCalls::Abandon(const CallKey& key) {
  if (const auto call = calls_.extract(key)) call.mapped().target->Withdraw(call.mapped().token);
}

void DirectCalls::OnClosed(ConnectionId caller) {
  for (auto call = calls_.lower_bound({.caller = caller});
       call != calls_.end() && call->first.caller == caller; call = calls_.lower_bound({.caller = caller})) {
    Abandon(CallKey(call->first));
  }
}

void DirectCalls::Step(Wake& wake) {
  const Millis now = commons_.now.steady;
  if (now >= next_sweep_) {
    next_sweep_ = kNever;
    std::vector<std::pair<CallKey, Call>> late;
    for (const auto& [key, call] : calls_) {
      if (call.deadline <= now) {
        late.emplace_back(key, call);
      } else {
        next_sweep_ = std::min(next_sweep_, std::max(call.deadline, now + kSweepPause));
      }
    }
    for (const auto& [key, call] : late) {
      Fail(key, absl::DeadlineExceededError("the call has no answer by its deadline"),
           call.target->Withdraw(call.token));
    }
  }
  wake.AtSteady(next_sweep_);
}

}  // namespace waybill::core
