// What an OutcomeHandler does with a message that one release of a program cannot handle, and another may.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/application/outcome_handler.h"
#include "broker/core/notice.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// A held message is tried again after a quarter of its age, within these bounds.
constexpr Millis kShortestHold = 100;
constexpr Millis kLongestHold = 10'000;
// In a long queue the upper bound grows, so that held messages are not rewritten faster than this.
constexpr uint64_t kHoldsPerSecond = 2000;

// What an earlier attempt may have done still stands.
void SetErrorWithoutRun(const wire::Status& why, storage::StoredMessage& state) {
  const bool ran_before = state.has_last_error() && state.last_error().progress() != wire::DID_NOT_RUN;
  *state.mutable_last_error() = why;
  state.mutable_last_error()->set_progress(ran_before ? wire::MAY_HAVE_RUN : wire::DID_NOT_RUN);
}

// A status is text, and a handler's error may hold any bytes.
std::string AsPlainText(std::string text) {
  constexpr size_t kMaxLength = 500;
  text.resize(std::min(text.size(), kMaxLength));
  std::ranges::replace_if(text, [](char byte) { return absl::ascii_isprint(byte) == 0; }, '?');
  return text;
}

}  // namespace

bool OutcomeHandler::LeaveToOthers(const Instance& instance, const DeliveryBatch& batch) {
  for (Entry* entry : batch) {
    if (!entry->declined_by) entry->declined_by = std::make_unique<std::vector<ConnectionId>>();
    entry->declined_by->push_back(instance.connection);
  }
  if (!context_.instances.AnyMayGet(*batch[0])) return false;
  GiveBack(batch);
  return true;
}

void OutcomeHandler::OnHeld(const Instance& instance, const DeliveryBatch& batch, const wire::Status& why) {
  if (LeaveToOthers(instance, batch)) return;
  const Millis now = context_.deps.now.steady;
  hold_warning_ = "messages are held: " + AsPlainText(why.message());
  if (std::exchange(hold_warning_until_, now + 3 * LongestHold()) <= now) {
    context_.deps.effects.Log(Severity::kWarning,
                              absl::StrCat("application \"", queue_.name(), "\": ", hold_warning_));
  }
  for (Entry* entry : batch) Hold(*entry, why);
}

std::string OutcomeHandler::HoldWarning() const {
  return context_.deps.now.steady < hold_warning_until_ && queue_.counters().messages() > 0 ? hold_warning_
                                                                                            : "";
}

bool OutcomeHandler::MayInstanceReturn() const {
  const Millis grace_began = context_.deps.now.steady - context_.DeployGrace();
  if (context_.instance_left_at && *context_.instance_left_at > grace_began) return true;
  // After a start, only the settings tell that one is missing.
  return context_.started_at > grace_began &&
         context_.instances.CountActive() < static_cast<size_t>(context_.settings.endpoints_size());
}

Millis OutcomeHandler::LongestHold() const {
  return std::max(kLongestHold, static_cast<Millis>(queue_.counters().messages() * 1000 / kHoldsPerSecond));
}

void OutcomeHandler::Hold(Entry& entry, const wire::Status& why) {
  entry.declined_by.reset();
  SetErrorWithoutRun(why, entry.state);
  const Millis due = std::max(entry.envelope().accepted_at_ms(), entry.envelope().due_at_ms());
  queue_.Retry(entry, std::clamp((context_.deps.now.wall - due) / 4, kShortestHold, LongestHold()));
}

void OutcomeHandler::OnNoInstanceFor(Entry& entry) {
  // The instances to which it was left have gone, so it starts over.
  if (entry.declined_by) return entry.declined_by.reset();
  const Eligibility& eligibility = context_.instances.eligibility();
  const wire::Message& envelope = entry.envelope();
  queue_.Take(entry);
  if (eligibility.HasEndedSubscription(entry)) {
    const absl::Status why = absl::FailedPreconditionError(
        absl::StrCat("the subscription of application \"", queue_.name(), "\" to ", envelope.topic(),
                     " has ended, since no instance declares it any more"));
    SetErrorWithoutRun(wire::Encode(why, wire::DID_NOT_RUN), entry.state);
    return queue_.DeadLetter(entry, admin::MessageReport::SKIPPED);
  }
  // A method that is offered, and that no instance may get, has been answered with "not implemented".
  if (eligibility.IsAwaited(entry) ||
      (eligibility.connected_methods.contains(envelope.method()) && MayInstanceReturn())) {
    const absl::Status why =
        absl::UnavailableError(absl::StrCat("no connected instance of application \"", queue_.name(), "\" ",
                                            envelope.topic().empty() ? "has the method " + envelope.method()
                                                                     : "subscribes to " + envelope.topic(),
                                            "; it waits for one until the grace period ends"));
    return Hold(entry, wire::Encode(why, wire::DID_NOT_RUN));
  }
  const Instance& any = *context_.instances.AnyActive();
  const wire::Status error =
      wire::Encode(NoSuchMethod(queue_.name(), any, envelope.method()), wire::DID_NOT_RUN);
  context_.recorder.OnFailure(nullptr, entry, error);
  FailAttempt(any, {&entry}, {error, admin::MessageReport::SKIPPED});
}

}  // namespace waybill::core
