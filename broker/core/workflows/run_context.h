#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "broker/core/calls/completion_handler.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/core/workflows/ended_runs.h"
#include "broker/core/workflows/run_table.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/run_keys.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// What the parts that serve one application's workflows share.
struct RunContext {
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    DiskBudget& disk;
    MessageLocator& locator;
    PendingSends& pending_sends;
    const CompletionHandler& completions;
    UndoRecords& undo_records;
    RunTable& runs;
    EndedRuns& ended_runs;
    SummaryLog& hold_log;
    // The canonical encoding of a method's request, if the node knows its type.
    std::function<std::optional<std::string>(const std::string& method, const std::string& payload)> encode;
  };

  // What they need of the application.
  class Host {
   public:
    virtual ~Host() = default;
    // As for a handler's outcome.
    virtual void CommitSends(wire::Outcome& outcome, const std::string& key) = 0;
    // Tells the handler that runs the message at this position, if one does.
    virtual void InterruptHandler(uint64_t position) = 0;
    // A message that was taken for a read no longer is.
    virtual void OnKeyReleased(const std::string& key) = 0;
  };

  // A message from this broker to the run.
  wire::Message Compose(const WorkflowRun& run, wire::RunMessage::Kind kind) const;
  // The same with an input. For any but a RESULT, it also serves the run after a restart.
  wire::Message ComposeInput(const WorkflowRun& run, const wire::JournalEntry& input) const;
  void SendInput(const WorkflowRun& run, const wire::JournalEntry& input) const;
  // Suspends it instead, for the caller to list among those that wait.
  SuspendedRef SuspendInput(const WorkflowRun& run, const wire::JournalEntry& input) const;
  void SendWake(const WorkflowRun& run) const;
  // The id of the message that a command has sent.
  wire::Id IdOf(uint64_t run, uint32_t entry) const;

  std::string LocationOf(const SuspendedRef& suspended) const;
  // For a taken message. A time other than records::kSuspendedTime makes it due again then.
  records::FoundMessage Suspend(Entry& entry, Suspension why, SuspendedRef& added,
                                Millis until = records::kSuspendedTime) const;
  // Ends a taken message with a final error. It is a dead letter if nobody would otherwise learn of that.
  void Fail(Entry& entry, const wire::Status& error) const;
  // Ends a taken call with its run's result.
  void EndCall(Entry& call, const std::string& reply, const wire::Status* error,
               bool may_be_dead_letter) const;

  // The function of a step that has been sent so far may have run, without an attempt that shows it.
  void MarkStepsAsMaybeRun();
  // Whether an attempt of the step may have succeeded, and its result been lost.
  bool MayHaveSucceeded(const Entry& step) const;

  const Deps& deps;
  Queue& queue;
  Task& owner;
  Host& host;
  // Only those that count since the broker started.
  wire::RunCounts counts{};
  // The number in the last id before MarkStepsAsMaybeRun().
  uint64_t maybe_run_until = 0;
};

// A CANCEL. `account` is an admin's, or empty.
wire::JournalEntry CancelEntry(const std::string& reason, const std::string& account);
// A RESULT that is an error.
wire::JournalEntry FailedResult(uint32_t step, const wire::Status& error);
// The RESULT of a step that has been stopped.
wire::JournalEntry StoppedResult(uint32_t step, wire::Progress progress);
// Replaces a RESULT's payload with an error if it is too large for a journal.
void LimitResult(wire::JournalEntry& result);

}  // namespace waybill::core
