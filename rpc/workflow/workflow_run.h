#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "rpc/workflow/command_log.h"
#include "rpc/workflow/run_sender.h"
#include "rpc/workflow/step_table.h"
#include "waybill/workflow.h"

namespace waybill::internal {

// Marks the status that Workflow::Restart() returns. Its value is the next input.
inline constexpr char kRestartMark[] = "waybill/restart";
// In JournalEntry.data of a signal that a run has passed on to its restart.
inline constexpr char kPassedOnSignal[] = "passed on";

// One run's coroutines, at some point in its journal. It turns inputs into commands, and has no I/O, clock
// or threads. For one thread at a time, apart from the functions of its steps.
//
// After an error from Replay() or TakeTurn(), it can only be destroyed.
class WorkflowRun {
 public:
  // While this exists, only `run` takes commands on this thread.
  class ActiveScope {
   public:
    explicit ActiveScope(const WorkflowRun* run);
    ActiveScope(const ActiveScope&) = delete;
    ActiveScope& operator=(const ActiveScope&) = delete;
    ~ActiveScope();

   private:
    const WorkflowRun* const previous_;
  };

  // `definition` must outlive it. `id` is Turn.run.
  WorkflowRun(const WorkflowDefinition& definition, uint64_t id);
  WorkflowRun(const WorkflowRun&) = delete;
  WorkflowRun& operator=(const WorkflowRun&) = delete;

  // Goes through whole turns of the journal, the first of which is entry size(). An error is marked as held,
  // or as a missing method.
  absl::Status Replay(JournalSpan entries);
  // Takes `input` as entry size(). An error that has neither mark is an exception from the code.
  absl::StatusOr<TurnEffects> TakeTurn(const wire::JournalEntry& input);

  uint32_t size() const { return log_.size(); }
  bool ended() const { return ended_; }
  // An estimate of its memory.
  size_t weight() const;

  // A step's function reads the coroutines' variables, so none may go on while one runs. A turn or replay
  // that would resume one then fails, and sets blocked(): another WorkflowRun must take that input.
  void BeginFunction() { ++running_functions_; }
  void EndFunction() { --running_functions_; }
  bool has_running_functions() const { return running_functions_ > 0; }
  bool blocked() const { return blocked_; }
  // Whether a step's function, or some other thread, has tried to give a command. Thread-safe.
  bool used_from_outside() const { return used_from_outside_; }

  // The rest is for Workflow and the operations.

  // False in a destructor of a coroutine that is evicted or dropped, and in a step's function.
  bool AcceptsCommand();
  const WorkflowDefinition& definition() const { return definition_; }
  const std::string& key() const { return key_; }
  bool cancelled() const { return cancelled_; }
  CommandLog& log() { return log_; }
  RunSender& sender() { return sender_; }
  StepTable& steps() { return steps_; }
  // The coroutines whose await has ended.
  std::deque<CoroutineOperation*>& ready() { return ready_; }
  // What Changed() has answered, by name.
  std::map<std::string, bool, std::less<>>& changes() { return changes_; }
  void SetStatus(std::string status) { new_status_ = std::move(status); }

 private:
  // Gives the input to the code, and runs that until it waits or returns.
  absl::Status Advance(const wire::JournalEntry& input, wire::TurnOutcome& outcome);
  void Apply(const wire::JournalEntry& input);
  void Start(const wire::JournalEntry& start);
  void ResumeReady();
  absl::Status End(RawResult result, wire::TurnOutcome& outcome);
  absl::Status ReplayTurn(const wire::JournalEntry& input, JournalSpan commands, bool is_last);

  const WorkflowDefinition& definition_;
  CommandLog log_;
  RunSender sender_;
  StepTable steps_;
  std::deque<CoroutineOperation*> ready_;
  std::map<std::string, bool, std::less<>> changes_;
  std::string key_;
  std::optional<std::string> new_status_;
  size_t input_bytes_ = 0;
  std::atomic<int> running_functions_ = 0;
  bool blocked_ = false;
  bool ended_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> used_from_outside_ = false;
  Workflow flow_;
  // Last, since the coroutines' destructors may use the rest.
  TypedOperation<RawResult> root_;
};

}  // namespace waybill::internal
