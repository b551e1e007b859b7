#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rpc/workflow/command_log.h"
#include "rpc/workflow/operation.h"
#include "rpc/workflow/run_sender.h"

namespace waybill::internal {

// What the code asks of a step.
struct StepRequest {
  // A CALL, TIMER, RUN or WAIT.
  wire::JournalEntry command{};
  // For a TIMER its length, and for a CALL or WAIT its time limit.
  absl::Duration duration = absl::InfiniteDuration();
  // For a CALL.
  std::unique_ptr<Context::Sent> send{};
  // For a RUN.
  StepFunction function{};
  // An error ends the step at once, without an entry in the journal.
  absl::Status invalid{};
};

// A leaf of the tree of operations: one call, timer, function or wait for a signal.
class StepOperation final : public Operation {
 public:
  explicit StepOperation(StepRequest request) : request_(std::move(request)) {}

  const RawResult& result() const { return result_; }

 private:
  friend class StepTable;

  void OnStart() override;
  void OnDrop() override;
  void Finish(RawResult result);
  wire::JournalEntry::Kind kind() const { return request_.command.kind(); }

  StepRequest request_;
  // The numbers of its entry and of its time limit's timer, or zero.
  uint32_t number_ = 0;
  uint32_t timer_ = 0;
  RawResult result_;
};

// A run's open steps, and the signals that no step has taken. It gives each input to its step.
class StepTable {
 public:
  StepTable(CommandLog& log, RunSender& sender) : log_(log), sender_(sender) {}

  void Open(StepOperation& step);
  void Drop(StepOperation& step);

  void OnResult(const wire::JournalEntry& result);
  void OnSignal(const wire::JournalEntry& signal);
  void OnCancel(const wire::JournalEntry& cancel);
  // Ends every step with CANCELLED, if a cancel has come and no RUN is open any more. Returns whether it did.
  // Call it when no coroutine can go on.
  bool ApplyCancel();

  // Null unless `number` is an open RUN.
  const StepFunction* FunctionOf(uint32_t number) const;
  size_t size() const { return open_.size(); }
  // The first few steps, in words.
  std::string Describe() const;
  // In the order of their arrival.
  std::vector<wire::JournalEntry> TakeSignals();

 private:
  uint32_t AddCommand(StepOperation& step);
  bool TakeSignal(StepOperation& step);
  int64_t DueIn(absl::Duration duration) const;
  // Forgets the step's entries, and cancels those other than `answered`.
  void Close(StepOperation& step, uint32_t answered = 0);
  void CancelEntry(uint32_t number, bool keep_open);

  CommandLog& log_;
  RunSender& sender_;
  // A step with a time limit is here under both its numbers.
  std::map<uint32_t, StepOperation*> open_;
  int open_functions_ = 0;
  // By method, each with its number.
  std::map<std::string, std::deque<std::pair<uint32_t, wire::JournalEntry>>> signals_;
  // Set from a cancel until it is applied. Meanwhile new steps only wait for that, in `deferred_`.
  absl::Status cancel_;
  std::vector<StepOperation*> deferred_;
};

}  // namespace waybill::internal
