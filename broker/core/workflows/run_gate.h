#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/queue/entry.h"
#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/run_control.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/found_message.h"

namespace waybill::core {

// Decides what a message means to its run, just before it would be delivered. Many need no instance: a second
// start joins the run, a signal waits for the start, a stale result is dropped, and the inputs of a held run
// are suspended.
class RunGate {
 public:
  RunGate(RunContext& context, RunControl& control)
      : context_(context), control_(control), queue_(context.queue) {}

  // For a ready message of `workflow`. Returns whether it can be delivered now, as its `run_work` says.
  // Otherwise it has been dealt with, or is taken until a read finishes.
  bool Admit(Entry& entry, const std::string& workflow);

 private:
  using Found = std::optional<records::FoundMessage>;

  bool Attach(Entry& entry, const std::string& workflow);
  // Takes the message, and calls `then` with a suspended one, or with nothing if that is gone. If the run has
  // changed by then, it gives the message back instead.
  void ReadSuspended(Entry& entry, const SuspendedRef& suspended, std::function<void(Found&)> then);
  // Ends a read for a taken message.
  void Finish(Entry& entry, const std::function<void()>& action);
  // Defers the message if the disk has no room to suspend it.
  bool HasRoomToSuspend(Entry& entry);
  void Refuse(Entry& entry, const absl::Status& why);
  void Drop(Entry& entry, FinalState state);

  // See run_gate_starts.cc.
  bool AdmitStart(Entry& entry);
  void CheckEarlierResult(Entry& entry);
  void CompareInput(Entry& entry);
  void Join(Entry& entry);
  void CancelJoined(Entry& cancel, int caller);
  void KeepForNextRun(Entry& start);
  void ReleaseNextStart(Entry& wake);

  void KeepEarlySignal(Entry& entry);
  void CheckLastEnd(Entry& signal);
  void RefuseLateSignal(Entry& signal);
  void EndStoppedStep(Entry& step);
  void KeepWhileHeld(Entry& entry);
  bool SelectWaitingInput(Entry& entry);
  void OnWaitingRead(Entry& entry, Found& found);

  RunContext& context_;
  RunControl& control_;
  Queue& queue_;
};

}  // namespace waybill::core
