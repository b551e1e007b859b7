#include "broker/core/workflows/run_gate.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/workflows/run_inputs.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

// The run's record lists these, and is rewritten for each.
constexpr int kMaxWaitingInputs = 1000;
// For a message that finds that list full.
constexpr Millis kFullListPause = 10'000;
// How far the clocks of two nodes are taken to differ.
constexpr Millis kMaxClockDifference = 1000;

// The node in the ids of a run's calls. Empty if the run may have made them on any.
const std::string& NodeOfCalls(const RunContext& context) {
  return context.queue.gate() == nullptr ? context.deps.settings.node : wire::Id::default_instance().node();
}

absl::Status CheckStartOrSignal(const Entry& entry) {
  const wire::Message& call = entry.envelope();
  if (call.rule() != wire::PERSISTENT)
    return absl::InvalidArgumentError(call.method() +
                                      " belongs to a workflow, so its calls must be persistent");
  if (call.key().empty())
    return absl::InvalidArgumentError(call.method() +
                                      " belongs to a workflow, so its calls need a key, which names the run");
  if (entry.payload_bytes() <= wire::kMaxJournalPayloadBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the payload has ", entry.payload_bytes(),
                                                 " bytes, over a journal's limit of ",
                                                 wire::kMaxJournalPayloadBytes));
}

// An operator's retry sends a signal anew, so only a run that has ended since then makes it late.
bool IsLateSignal(const Entry& signal, Millis ended, Millis now, absl::Duration keep_early_signals) {
  if (signal.state.redriven()) return signal.state.waiting_since_ms() < ended;
  return std::min<Millis>(signal.envelope().accepted_at_ms(), now) <=
         ended + absl::ToInt64Milliseconds(keep_early_signals);
}

// In doubt it was not, since a signal that follows a start must reach that run.
bool WasSentBeforeStart(const wire::Message& signal, const WorkflowRun& run, Millis now) {
  const wire::Id& start = run.report().start();
  const Millis start_sent = run.record.start_sent_at_ms();
  if (start_sent > now) return false;
  if (signal.id().node() != start.node()) return signal.accepted_at_ms() + kMaxClockDifference < start_sent;
  if (signal.accepted_at_ms() != start_sent) return signal.accepted_at_ms() < start_sent;
  return signal.id().stream() == start.stream() && signal.id().number() < start.number();
}

// Whether a signal that finds a run open may have been meant for the one before. An admin's names its run.
bool MayBeForPreviousRun(const Entry& entry, Millis now) {
  const RunWork& work = *entry.run_work;
  return work.kind == RunWork::Kind::kSignal && work.in_time_for != work.run->id() &&
         !entry.state.redriven() && entry.envelope().source() != wire::kBrokerName &&
         WasSentBeforeStart(entry.envelope(), *work.run, now);
}

}  // namespace

bool RunGate::Admit(Entry& entry, const std::string& workflow) {
  using enum RunWork::Kind;
  if (!entry.run_work && !Attach(entry, workflow)) return false;
  RunWork& work = *entry.run_work;
  const WorkflowRun& run = *work.run;
  if (work.read_for != run.version) work.waiting_position = 0;
  if (work.waiting_position == 0) work.signal = work.kind == kSignal ? entry.envelope().method() : "";
  if (run.is_damaged) {
    Refuse(entry,
           absl::DataLossError("the broker's store has lost the record of the run; run `waybill repair`"));
  } else if (work.kind == kStart) {
    return AdmitStart(entry);
  } else if (work.kind == kWake && !run.is_open() && !run.record.next_starts().empty()) {
    ReleaseNextStart(entry);
  } else if (IsStale(run, entry.envelope(), NodeOfCalls(context_))) {
    Drop(entry, admin::MessageReport::CANCELLED);
  } else if (work.IsStoppedStep(entry.envelope()) && !context_.MayHaveSucceeded(entry)) {
    EndStoppedStep(entry);
  } else if (work.kind == kSignal && !entry.state.redriven() && IsForEndedRun(run, entry.envelope())) {
    RefuseLateSignal(entry);
  } else if (!run.is_open()) {
    KeepEarlySignal(entry);
  } else if (MayBeForPreviousRun(entry, context_.deps.now.wall)) {
    CheckLastEnd(entry);
  } else if (const int caller = work.kind == kCancel ? CallerIndex(run, entry.envelope().parent()) : 0;
             caller > 0) {
    CancelJoined(entry, caller);
  } else if (work.kind == kWake && (run.is_held() || run.record.waiting().empty())) {
    Drop(entry, admin::MessageReport::HANDLED);
  } else if (run.is_held()) {
    KeepWhileHeld(entry);
  } else {
    return work.kind == kStep || run.record.waiting().empty() || SelectWaitingInput(entry);
  }
  return false;
}

bool RunGate::Attach(Entry& entry, const std::string& workflow) {
  const wire::Message& envelope = entry.envelope();
  if (const absl::Status valid = IsForRun(envelope) ? absl::OkStatus() : CheckStartOrSignal(entry);
      !valid.ok()) {
    Refuse(entry, valid);
    return false;
  }
  entry.run_work = std::make_shared<RunWork>();
  RunWork& work = *entry.run_work;
  work.kind = KindOfWork(envelope, workflow);
  std::string store_key = records::RunKey(
      queue_.name(), work.kind == RunWork::Kind::kStep ? envelope.run().key() : envelope.key(), workflow);
  work.run = context_.deps.runs.Find(store_key);
  if (work.run) return true;
  queue_.Take(entry);
  context_.deps.runs.Load(context_.owner.lifetime(), std::move(store_key),
                          [this, &entry](const std::shared_ptr<WorkflowRun>& run) {
                            entry.run_work->run = run;
                            Finish(entry, [&] { queue_.GiveBack(entry); });
                          });
  return false;
}

void RunGate::Finish(Entry& entry, const std::function<void()>& action) {
  const std::shared_ptr<RunWork> work = entry.run_work;
  action();
  context_.host.OnKeyReleased(work->run->key);
}

void RunGate::ReadSuspended(Entry& entry, const SuspendedRef& suspended, std::function<void(Found&)> then) {
  queue_.Take(entry);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [location = context_.LocationOf(suspended)](records::MessageReader& reader) {
        return reader.ReadAt(location);
      },
      [this, &entry, version = entry.run_work->run->version, then = std::move(then)](Found& found) {
        const bool is_current =
            entry.run_work->run->version == version && (!found || queue_.IsCurrent(*found));
        Finish(entry, [&] { is_current ? then(found) : queue_.GiveBack(entry); });
      });
}

bool RunGate::HasRoomToSuspend(Entry& entry) {
  if (context_.deps.disk.AllowsRewrite(entry.weight)) return true;
  context_.deps.disk.ReportWaiting();
  queue_.Defer(entry, DiskBudget::kRetryInterval, DiskBudget::kWaitReason);
  return false;
}

void RunGate::Refuse(Entry& entry, const absl::Status& why) {
  queue_.Take(entry);
  entry.never_ran = !entry.state.redriven();
  context_.Fail(entry, wire::Encode(why, wire::DID_NOT_RUN));
}

void RunGate::Drop(Entry& entry, FinalState state) {
  queue_.Take(entry);
  queue_.End(entry, state);
}

// A signal that has waited in vain comes here a second time.
void RunGate::KeepEarlySignal(Entry& entry) {
  const std::shared_ptr<WorkflowRun> run = entry.run_work->run;
  auto& waiting = *run->record.mutable_waiting();
  const auto listed = std::ranges::find_if(
      waiting, [&](const SuspendedRef& one) { return wire::SameId(one.id(), entry.envelope().id()); });
  if (listed == waiting.end() && entry.run_work->read_for != run->version) return CheckLastEnd(entry);
  const Millis now = context_.deps.now.wall;
  Millis until = now + absl::ToInt64Milliseconds(context_.deps.settings.keep_early_signals);
  if (entry.envelope().expires_at_ms() != 0) until = std::min(until, entry.envelope().expires_at_ms());
  queue_.Take(entry);
  if (listed == waiting.end() && until > now && waiting.size() < kMaxWaitingInputs) {
    if (!HasRoomToSuspend(entry)) return;
    context_.Suspend(entry, storage::StoredMessage::EARLY_SIGNAL, *waiting.Add(), until);
  } else {
    if (listed != waiting.end()) waiting.erase(listed);
    *entry.state.mutable_last_error() =
        wire::Encode(absl::NotFoundError(
                         absl::StrCat("no run of ", run->workflow, " has the key ", wire::Quoted(run->key))),
                     wire::DID_NOT_RUN);
    queue_.DeadLetter(entry, admin::MessageReport::NO_RUN);
  }
  context_.deps.runs.Save(*run);
}

// A signal that may have been meant for the key's last run must not reach the next one.
void RunGate::CheckLastEnd(Entry& signal) {
  const WorkflowRun& run = *signal.run_work->run;
  queue_.Take(signal);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [key = run.store_key](records::Reader& reader) { return EndedRuns::ReadLastEnd(reader, key); },
      [this, &signal, version = run.version, open_run = run.id()](std::optional<Millis>& ended) {
        Finish(signal, [&] {
          const RunContext::Deps& deps = context_.deps;
          RunWork& work = *signal.run_work;
          const bool is_current = open_run != 0 ? work.run->id() == open_run : work.run->version == version;
          if (is_current && ended &&
              IsLateSignal(signal, *ended, deps.now.wall, deps.settings.keep_early_signals))
            return RefuseLateSignal(signal);
          work.in_time_for = open_run;
          if (open_run == 0) work.read_for = version;
          queue_.GiveBack(signal);
        });
      });
}

void RunGate::RefuseLateSignal(Entry& signal) {
  const WorkflowRun& run = *signal.run_work->run;
  *signal.state.mutable_last_error() = wire::Encode(
      absl::NotFoundError(absl::StrCat("the run of ", run.workflow, " with the key ", wire::Quoted(run.key),
                                       " had ended before it could take the signal")),
      wire::DID_NOT_RUN);
  if (signal.phase != Entry::Phase::kTaken) queue_.Take(signal);
  queue_.DeadLetter(signal, admin::MessageReport::NO_RUN);
}

void RunGate::EndStoppedStep(Entry& step) {
  const wire::Progress progress =
      step.state.has_last_error() ? step.state.last_error().progress() : wire::DID_NOT_RUN;
  context_.SendInput(*step.run_work->run, StoppedResult(step.envelope().run().step(), progress));
  Drop(step, admin::MessageReport::CANCELLED);
}

void RunGate::KeepWhileHeld(Entry& entry) {
  const std::shared_ptr<WorkflowRun> run = entry.run_work->run;
  const bool is_cancel = entry.run_work->kind == RunWork::Kind::kCancel;
  if (is_cancel && IsHeldBySize(*run)) {
    control_.Cancel(*run, InputOf(entry.content, run->workflow, context_.deps.now.wall));
    return Drop(entry, admin::MessageReport::HANDLED);
  }
  // A suspended message keeps no attempts.
  if (entry.run_work->kind == RunWork::Kind::kStep) context_.MarkStepsAsMaybeRun();
  if (is_cancel && run->record.cancel_waits()) return Drop(entry, admin::MessageReport::CANCELLED);
  queue_.Take(entry);
  if (run->record.waiting_size() >= kMaxWaitingInputs) return queue_.Retry(entry, kFullListPause);
  if (!HasRoomToSuspend(entry)) return;
  context_.Suspend(entry, storage::StoredMessage::WAITING_INPUT, *run->record.add_waiting());
  if (is_cancel) {
    run->record.set_cancel_waits(true);
    run->report().set_cancel_requested(true);
  }
  context_.deps.runs.Save(*run);
}

// Suspended inputs come first. If they joined the queue again, later messages of their key would be ahead of
// them. So while any is left, the first is delivered instead of the message that has the key's turn.
bool RunGate::SelectWaitingInput(Entry& entry) {
  if (entry.run_work->waiting_position != 0) return true;
  ReadSuspended(entry, entry.run_work->run->record.waiting(0), [this, &entry](Found& found) {
    OnWaitingRead(entry, found);
    queue_.GiveBack(entry);
  });
  return false;
}

void RunGate::OnWaitingRead(Entry& entry, Found& found) {
  RunWork& work = *entry.run_work;
  WorkflowRun& run = *work.run;
  if (found && !found->message.lost) {
    const wire::Message& envelope = found->message.envelope();
    const RunWork::Kind kind = KindOfWork(envelope, run.workflow);
    if (kind != RunWork::Kind::kStep && !IsStale(run, envelope, NodeOfCalls(context_))) {
      work.read_for = run.version;
      work.waiting_position = found->message.position();
      work.waiting_message.emplace(wire::Message(envelope), absl::Cord());
      work.signal = kind == RunWork::Kind::kSignal ? envelope.method() : "";
      work.input = InputOf(found->message.content, run.workflow, context_.deps.now.wall);
      return;
    }
  }
  if (found) queue_.Unsuspend(*found);
  run.record.mutable_waiting()->erase(run.record.waiting().begin());
  context_.deps.runs.Save(run);
}

}  // namespace waybill::core
