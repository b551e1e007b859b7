// What a RunGate does with the calls of a workflow's own method.

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/common/schedule_runs.h"
#include "broker/core/workflows/run_gate.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

// All of a run's calls are read when it ends.
constexpr uint64_t kMaxCallerBytes = 64 * kMiB;

bool HasEarlierFiring(const WorkflowRun& run, const wire::Id& firing) {
  return std::ranges::any_of(run.record.next_starts(), [&](const SuspendedRef& other) {
    return other.id().stream() == firing.stream() && other.id().number() < firing.number();
  });
}

records::QueuedMessage DueAt(Millis time, records::QueuedMessage message) {
  message.content = message.content.With([time](wire::Message& envelope) { envelope.set_due_at_ms(time); });
  return message;
}

}  // namespace

bool RunGate::AdmitStart(Entry& entry) {
  const RunWork& work = *entry.run_work;
  const WorkflowRun& run = *work.run;
  if (IsScheduleRun(entry.envelope()) && (run.is_open() || HasEarlierFiring(run, entry.envelope().id()))) {
    KeepForNextRun(entry);
    return false;
  }
  if (run.is_open()) {
    Digest({std::string(entry.content.payload())}) == run.record.input_digest() ? Join(entry)
                                                                                : CompareInput(entry);
    return false;
  }
  // An operator who retries the start of a failed run wants a new one.
  if (entry.envelope().idempotency_key().empty() || entry.state.redriven() || work.read_for == run.version)
    return true;
  CheckEarlierResult(entry);
  return false;
}

void RunGate::CheckEarlierResult(Entry& entry) {
  queue_.Take(entry);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [key = EndedRuns::ResultKey(*entry.run_work->run, entry.envelope())](records::Reader& reader) {
        return reader.Get<storage::Retained>(key);
      },
      [this, &entry](records::StoreValue<storage::Retained>& stored) {
        const storage::Retained* kept = stored.Current(context_.deps.effects.writes);
        Finish(entry, [&] {
          if (kept == nullptr || kept->until_steady_ms() <= context_.deps.now.steady) {
            entry.run_work->read_for = entry.run_work->run->version;
            return queue_.GiveBack(entry);
          }
          const wire::Result& result = kept->result();
          context_.EndCall(entry, result.payload(), result.has_error() ? &result.error() : nullptr,
                           /*may_be_dead_letter=*/false);
        });
      });
}

// Encoders differ in the bytes that they give for one request.
void RunGate::CompareInput(Entry& entry) {
  ReadSuspended(entry, entry.run_work->run->record.callers(0), [this, &entry](Found& first) {
    const WorkflowRun& run = *entry.run_work->run;
    const auto encode = [&](const records::QueuedMessage& call) {
      return context_.deps.encode(run.workflow, std::string(call.content.payload()));
    };
    if (const std::optional<std::string> input = encode(entry);
        input && first && input == encode(first->message))
      return Join(entry);
    Refuse(entry, absl::AlreadyExistsError(absl::StrCat("a run of ", run.workflow, " has the key ",
                                                        wire::Quoted(run.key), " and another input; call ",
                                                        wire::IdText(run.report().start()), " started it")));
  });
}

void RunGate::Join(Entry& entry) {
  const std::shared_ptr<WorkflowRun> run = entry.run_work->run;
  const int callers = run->record.callers_size();
  if (callers >= wire::kMaxRunCallers || static_cast<uint64_t>(callers) * entry.weight > kMaxCallerBytes) {
    return Refuse(entry, absl::ResourceExhaustedError(
                             absl::StrCat(callers, " calls wait for this run already; await the result of ",
                                          wire::IdText(run->report().start()))));
  }
  queue_.Take(entry);
  if (!HasRoomToSuspend(entry)) return;
  context_.Suspend(entry, storage::StoredMessage::JOINED_RUN, *run->record.add_callers());
  context_.deps.runs.Save(*run);
}

// Each firing of a schedule is a run of its own, though all have the same input.
void RunGate::KeepForNextRun(Entry& start) {
  const std::shared_ptr<WorkflowRun> run = start.run_work->run;
  auto& next = *run->record.mutable_next_starts();
  if (next.size() >= wire::kMaxRunCallers)
    return Refuse(start, absl::ResourceExhaustedError(
                             absl::StrCat(next.size(), " firings wait for the end of a run already")));
  queue_.Take(start);
  if (!HasRoomToSuspend(start)) return;
  const wire::Id& id = start.envelope().id();
  const auto index =
      std::ranges::find_if(next,
                           [&](const SuspendedRef& other) {
                             return other.id().stream() == id.stream() && other.id().number() > id.number();
                           }) -
      next.begin();
  context_.Suspend(start, storage::StoredMessage::NEXT_START, *next.Add());
  std::rotate(next.pointer_begin() + index, next.pointer_end() - 1, next.pointer_end());
  context_.deps.runs.Save(*run);
}

// A further wake follows the start, in case that opens no run.
void RunGate::ReleaseNextStart(Entry& wake) {
  ReadSuspended(wake, wake.run_work->run->record.next_starts(0), [this, &wake](Found& found) {
    WorkflowRun& run = *wake.run_work->run;
    if (Entry* start = found ? queue_.TakeSuspended(*found) : nullptr)
      start->lost ? queue_.DropLost(*start)
                  : queue_.Push(DueAt(context_.deps.now.wall, queue_.Withdraw(*start)));
    run.record.mutable_next_starts()->DeleteSubrange(0, 1);
    context_.deps.runs.Save(run);
    if (!run.record.next_starts().empty()) context_.SendWake(run);
    queue_.End(wake, admin::MessageReport::HANDLED);
  });
}

// The run goes on for the call that started it.
void RunGate::CancelJoined(Entry& cancel, int caller) {
  ReadSuspended(cancel, cancel.run_work->run->record.callers(caller), [this, &cancel, caller](Found& found) {
    WorkflowRun& run = *cancel.run_work->run;
    if (Entry* joined = found ? queue_.TakeSuspended(*found) : nullptr)
      queue_.End(*joined, admin::MessageReport::CANCELLED);
    run.record.mutable_callers()->DeleteSubrange(caller, 1);
    context_.deps.runs.Save(run);
    queue_.End(cancel, admin::MessageReport::HANDLED);
  });
}

}  // namespace waybill::core
