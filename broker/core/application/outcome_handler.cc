#include "broker/core/application/outcome_handler.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/application/outcome_effects.h"
#include "broker/core/application/retry_policy.h"
#include "broker/core/application/workflow_dispatcher.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/schedule_runs.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// How long a message whose outcome found no room waits before it runs again.
constexpr Millis kNoRoomPause = 2000;

Millis PauseIn(const wire::Outcome& outcome) {
  return std::clamp<Millis>(outcome.retry_after_ms(), 0, wire::kMaxSpanMs);
}

uint64_t StoredWeightOf(const DeliveryBatch& batch) {
  uint64_t weight = 0;
  for (const Entry* entry : batch) weight += entry->is_stored() ? entry->weight : 0;
  return weight;
}

void KeepMetadata(const wire::Outcome& outcome, Entry& entry) {
  if (outcome.has_metadata())
    entry.reply_metadata = std::make_unique<wire::ReplyMetadata>(outcome.metadata());
}

}  // namespace

bool OutcomeHandler::Apply(Instance& instance, const DeliveryBatch& batch, wire::Outcome& outcome) {
  for (Entry* entry : batch) entry->state.clear_crashes();
  const wire::Outcome::Verdict verdict = outcome.verdict();
  if (verdict == wire::Outcome::DONE && instance.router_batch == 0) return Succeed(batch, outcome);
  if (verdict == wire::Outcome::DONE) {
    Move(batch, outcome);
  } else if (verdict == wire::Outcome::SKIP) {
    Skip(instance, batch, std::move(*outcome.mutable_error()));
  } else if (verdict == wire::Outcome::FAIL || verdict == wire::Outcome::UNDECODABLE) {
    FailFinally(batch, outcome);
  } else if (outcome.hold()) {
    OnHeld(instance, batch, outcome.error());
  } else if (verdict == wire::Outcome::UNREACHED) {
    const bool is_full = absl::IsResourceExhausted(wire::Decode(outcome.error()));
    const std::string why = (is_full ? "an instance that has room: " : "an endpoint that can be reached: ") +
                            wire::Quoted(outcome.error().message());
    for (Entry* entry : batch) queue_.Defer(*entry, PauseIn(outcome), why);
  } else {
    Failure failure{std::move(*outcome.mutable_error())};
    if (outcome.has_retry_after_ms()) failure.retry_after = PauseIn(outcome);
    FailAttempt(instance, batch, failure);
  }
  return false;
}

bool OutcomeHandler::Succeed(const DeliveryBatch& batch, wire::Outcome& outcome) {
  const bool stores_reply = !outcome.reply().empty() && ExpectsResponse(batch[0]->envelope());
  const bool has_effects = HasEffects(outcome);
  if ((stores_reply || has_effects) &&
      !context_.HasRoomFor(outcome, stores_reply ? outcome.reply().size() : 0, StoredWeightOf(batch))) {
    for (Entry* entry : batch)
      queue_.Defer(*entry, kNoRoomPause, "room for what its handler stores, sends or publishes");
    return false;
  }
  if (outcome.has_saga_end())
    context_.deps.ended_sagas.Add(queue_.name(), batch[0]->envelope(), outcome.saga_end());
  if (has_effects) context_.CommitEffects(outcome, batch.size() == 1 ? batch[0]->key() : "");
  for (Entry* entry : batch) {
    entry->state.set_attempts(entry->state.attempts() + 1);
    if (entry->state.has_last_error()) entry->state.clear_last_error();
    if (has_effects || !outcome.cancels().empty()) entry->needed_commit = context_.deps.effects.next_commit;
    KeepMetadata(outcome, *entry);
    queue_.End(*entry, admin::MessageReport::HANDLED,
               stores_reply ? std::move(*outcome.mutable_reply()) : "");
  }
  return true;
}

bool OutcomeHandler::HasRoomToMove(const DeliveryBatch& batch, const wire::Outcome& outcome) const {
  uint64_t added = 0;
  for (int i = 0; i < outcome.moves_size() && i < std::ssize(batch); ++i) {
    const int copies = outcome.moves(i).destinations_size();
    if (batch[i]->is_stored()) added += batch[i]->weight * copies;
    if (!batch[i]->is_stored() && copies > 1 && !context_.deps.memory.AllowsTransientOutcome()) return false;
  }
  if (added == 0 || context_.deps.disk.Allows(added, StoredWeightOf(batch))) return true;
  context_.deps.disk.ReportWaiting();
  return false;
}

void OutcomeHandler::Move(const DeliveryBatch& batch, const wire::Outcome& outcome) {
  const DispatchContext::Deps& deps = context_.deps;
  if (!HasRoomToMove(batch, outcome)) {
    halted_until_ = deps.now.steady + kNoRoomPause;
    return GiveBack(batch);
  }
  int index = 0;
  for (Entry* entry : batch) {
    const auto& move =
        index < outcome.moves_size() ? outcome.moves(index++) : wire::Outcome::Move::default_instance();
    if (const absl::Status valid = CheckMove(move, entry->envelope(), deps.settings); !valid.ok()) {
      *entry->state.mutable_last_error() = wire::Encode(valid, wire::DID_NOT_RUN);
      queue_.DeadLetter(*entry, admin::MessageReport::UNROUTABLE);
      continue;
    }
    SendMove(move, entry->content, deps.settings, deps.now.wall, deps.pending_sends);
    queue_.End(*entry, admin::MessageReport::FORWARDED);
  }
}

// A generated service offers all its methods, and an endpoint without reflection names none. So only an
// attempt shows that one is not implemented.
void OutcomeHandler::Skip(Instance& instance, const DeliveryBatch& batch, wire::Status error) {
  const std::string method = batch[0]->envelope().method();
  instance.methods.erase(method);
  if (LeaveToOthers(instance, batch)) return;
  if (MayInstanceReturn()) {
    for (Entry* entry : batch) Hold(*entry, error);
    return;
  }
  FailAttempt(instance, batch, {std::move(error), admin::MessageReport::SKIPPED});
}

void OutcomeHandler::FailAttempt(const Instance& instance, const DeliveryBatch& batch,
                                 const Failure& failure) {
  const wire::Message& first = batch[0]->envelope();
  const RetryPolicy policy = RetryPolicyFor(
      context_.settings, instance, batch[0]->run_work ? batch[0]->run_work->run->workflow : first.method(),
      first.run().retry());
  // One pause for all, so that a batch comes back as a batch.
  const Millis pause =
      failure.retry_after.value_or(policy.Backoff(batch[0]->state.attempts() + 1, context_.deps.random));
  for (Entry* entry : batch) {
    storage::StoredMessage& state = entry->state;
    // What an earlier attempt may have done still stands.
    const bool ran_before = state.has_last_error() && state.last_error().progress() != wire::DID_NOT_RUN;
    *state.mutable_last_error() = failure.error;
    if (ran_before && failure.error.progress() == wire::DID_NOT_RUN)
      state.mutable_last_error()->set_progress(wire::MAY_HAVE_RUN);
    entry->declined_by.reset();
    state.set_attempts(state.attempts() + 1);
    const bool is_last = policy.IsExhausted(state.attempts());
    if (entry->run_work && context_.workflows->OnFailedAttempt(*entry, is_last, failure.reason)) continue;
    if (is_last) {
      queue_.DeadLetter(*entry, failure.reason);
      continue;
    }
    ++context_.retried;
    // For a router, a pause would let later messages pass this one.
    instance.router_batch > 0 ? queue_.GiveBack(*entry) : queue_.Retry(*entry, pause);
  }
}

void OutcomeHandler::FailFinally(const DeliveryBatch& batch, wire::Outcome& outcome) {
  if (batch.size() > 1) {
    // Delivered one at a time, only the message at fault fails.
    for (Entry* entry : batch) entry->state.set_unbatched(true);
    return GiveBack(batch);
  }
  Entry& entry = *batch[0];
  entry.state.set_attempts(entry.state.attempts() + 1);
  *entry.state.mutable_last_error() = std::move(*outcome.mutable_error());
  if (outcome.verdict() == wire::Outcome::UNDECODABLE)
    return queue_.DeadLetter(entry, admin::MessageReport::UNDECODABLE);
  // A schedule only notes the error, so its run stays for an operator to retry.
  if (!ExpectsResponse(entry.envelope()) || IsScheduleRun(entry.envelope()))
    return queue_.DeadLetter(entry, admin::MessageReport::FAILED_FINALLY);
  KeepMetadata(outcome, entry);
  context_.deps.completions.WouldBeUnseen(entry.envelope())
      ? queue_.DeadLetter(entry, admin::MessageReport::UNSEEN)
      : queue_.End(entry, admin::MessageReport::FAILED);
}

void OutcomeHandler::GiveBack(const DeliveryBatch& batch) {
  for (Entry* entry : batch) queue_.GiveBack(*entry);
}

}  // namespace waybill::core
