#include "broker/core/workflows/run_control.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "broker/core/workflows/run_reader.h"
#include "broker/core/workflows/step_set.h"
#include "broker/core/workflows/turn_writer.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using StoredRuns = records::Page<records::StoreValue<storage::WorkflowRun>>;

std::string HeldRunKey(const WorkflowRun& run) {
  return records::WithKind(records::Kind::kHeldRun, run.store_key);
}

StoredRuns ReadHeldRuns(records::Reader& reader, const records::Range& range) {
  StoredRuns page;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view /*value*/) {
    const storage::WorkflowRun* record = reader.Peek(page.items.emplace_back(
        reader.Get<storage::WorkflowRun>(records::WithKind(records::Kind::kRun, key))));
    return record == nullptr ? 0 : record->ByteSizeLong();
  });
  return page;
}

}  // namespace

bool IsHeldBySize(const WorkflowRun& run) {
  return run.is_held() && run.record.awaits_instance() && run.report().entries() > 0 &&
         run.report().error().code() == static_cast<int>(absl::StatusCode::kResourceExhausted);
}

void RunControl::Hold(WorkflowRun& run, const wire::Status& why, bool awaits_instance) {
  if (run.is_held()) return;
  run.report().set_state(wire::RunReport::HELD);
  *run.report().mutable_error() = why;
  run.record.set_awaits_instance(awaits_instance);
  context_.deps.effects.Put(HeldRunKey(run), "");
  context_.queue.CountRuns(0, +1);
  context_.deps.runs.Save(run);
  context_.deps.hold_log.Warn(absl::StrCat("application \"", context_.queue.name(), "\": the run ",
                                           wire::Quoted(run.key), " of ", run.workflow,
                                           " is held: ", wire::Quoted(why.message())));
}

void RunControl::Resume(WorkflowRun& run) {
  run.report().set_state(wire::RunReport::RUNNING);
  run.report().clear_error();
  run.record.clear_awaits_instance();
  context_.deps.effects.Erase(HeldRunKey(run));
  context_.queue.CountRuns(0, -1);
  context_.deps.runs.Save(run);
  context_.SendWake(run);
}

void RunControl::Cancel(WorkflowRun& run, const wire::JournalEntry& cancel) {
  run.report().set_cancel_requested(true);
  if (!IsHeldBySize(run)) {
    context_.deps.runs.Save(run);
    return context_.SendInput(run, cancel);
  }
  auto& waiting = *run.record.mutable_waiting();
  *waiting.Add() = context_.SuspendInput(run, cancel);
  std::rotate(waiting.pointer_begin(), waiting.pointer_end() - 1, waiting.pointer_end());
  Resume(run);
}

// The call says all that the message needs, so the run's record is not read, and the cancel is in this
// commit.
void RunControl::CancelCall(const wire::Message& call, const std::string& reason) {
  WorkflowRun run;
  run.workflow = call.method();
  run.key = call.key();
  *run.report().mutable_start() = call.id();
  run.report().set_correlation_id(call.correlation());
  context_.SendInput(run, CancelEntry(reason, ""));
}

void RunControl::Terminate(const std::shared_ptr<WorkflowRun>& run, const wire::JournalEntry& cancel,
                           std::function<void(bool)> then) {
  RunNeeds needs = NeedsOfEnd(*run);
  needs.callers = true;
  needs.steps = ListSteps(run->record.open_steps());
  std::erase_if(needs.steps, [&](uint32_t step) { return HasStep(run->record.timers(), step); });
  ReadForRun(context_, run, run->id(), needs,
             [this, run, cancel, start = run->report().start().SerializeAsString(),
              then = std::move(then)](const std::shared_ptr<RunReads>& reads) {
               if (!run->is_open() || run->report().start().SerializeAsString() != start) return then(false);
               if (!reads) return Terminate(run, cancel, then);
               TurnWriter(context_, run, *reads).Terminate(cancel);
               then(true);
             });
}

void RunControl::OnInstanceConnected() {
  if (context_.queue.counters().record().held_runs() == 0) return;
  const std::string prefix = records::Prefix(records::Kind::kHeldRun, context_.queue.name());
  unresumed_ ? unresumed_->MarkUnread(prefix) : void(unresumed_.emplace(prefix));
}

void RunControl::Step(Wakeup& wakeup) {
  if (!unresumed_ || !unresumed_->can_read()) return;
  if (!context_.deps.disk.AllowsGrowth(0))
    return wakeup.AtSteady(context_.deps.now.steady + DiskBudget::kRetryInterval);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [range = unresumed_->BeginRead()](records::Reader& reader) { return ReadHeldRuns(reader, range); },
      [this](StoredRuns& page) {
        for (records::StoreValue<storage::WorkflowRun>& stored : page.items) {
          const std::shared_ptr<WorkflowRun> run = context_.deps.runs.Adopt(stored);
          if (run->is_held() && run->record.awaits_instance()) Resume(*run);
        }
        unresumed_->EndRead(page.next);
        context_.owner.Schedule();
      });
}

}  // namespace waybill::core
