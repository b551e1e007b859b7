#pragma once

#include <cstdint>
#include <memory>

#include "broker/core/effects.h"
#include "broker/core/queue/entry.h"
#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/step_stopper.h"
#include "broker/core/workflows/workflow_run.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Makes one change of a run, in one commit: a turn, or its termination. All checks and reads come before it.
class TurnWriter {
 public:
  TurnWriter(RunContext& context, const std::shared_ptr<WorkflowRun>& run, RunReads& reads)
      : context_(context), run_(run), reads_(reads), stopper_(context, run, reads) {}

  // For the taken message of a delivery, whose `run_work` has the input. It ends that message, suspends it or
  // gives it back.
  void Commit(Entry& entry, ConnectionId connection, wire::Outcome& outcome);
  // `cancel` is a CANCEL.
  void Terminate(const wire::JournalEntry& cancel);

 private:
  void Open(const Entry& start, uint64_t run_id);
  void Append(const wire::JournalEntry& entry);
  void AppendInput(const wire::JournalEntry& input);
  void AppendCommands(wire::Outcome& outcome);
  void PrepareSend(wire::JournalEntry& command, wire::Message& send) const;
  void SendStep(wire::JournalEntry& command) const;
  void SuspendStart(Entry& start);
  void EndFirstWaiting();

  // See turn_writer_endings.cc.
  void End(wire::TurnOutcome::End& end, Entry* start);
  void Restart(wire::TurnOutcome::Restart& restart);
  // Closes the journal, and hands it to the EndedRuns.
  void CloseJournal(wire::JournalEntry& end, wire::RunReport::State state);
  // Ends the run and its calls. `start` is the first of those, if it has not been suspended yet.
  void Close(wire::JournalEntry& end, wire::RunReport::State state, Entry* start);
  void EndCall(Entry& call, const wire::JournalEntry& end, bool is_first);
  Entry* TakeCaller(const SuspendedRef& caller);

  RunContext& context_;
  const std::shared_ptr<WorkflowRun> run_;
  RunReads& reads_;
  StepStopper stopper_;
};

// Notes that a connection has had so many entries. With a token, it has appended the last of them.
void NoteReader(storage::WorkflowRun& record, ConnectionId connection, uint32_t entries,
                uint64_t committed_token);

}  // namespace waybill::core
