#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "waybill/context.h"
#include "waybill/workflow.pb.h"

namespace waybill::internal {

using JournalSpan = std::span<const wire::JournalEntry* const>;

inline JournalSpan SpanOf(const google::protobuf::RepeatedPtrField<wire::JournalEntry>& entries) {
  return {entries.data(), static_cast<size_t>(entries.size())};
}

// All that a new turn wants to commit.
struct TurnEffects {
  wire::TurnOutcome outcome;
  // One for each CALL, SEND and PUBLISH among the outcome's commands.
  std::vector<Context::Sent> sends;
};

// A command in words, such as `run "charge"`.
std::string DescribeCommand(const wire::JournalEntry& command);

// Numbers the commands of a run's code. In a new turn it collects them, and in a replay it compares them with
// the journal.
class CommandLog {
 public:
  // The number of the next entry.
  uint32_t size() const { return size_; }
  // The time of the last input. Thread-safe.
  int64_t now_ms() const { return now_ms_.load(std::memory_order_relaxed); }
  bool replaying() const { return effects_ == nullptr; }
  // Why the run cannot go on with this code, or OK. An error is marked as held.
  const absl::Status& failure() const { return failure_; }

  void BeginTurn(const wire::JournalEntry& input, TurnEffects& effects);
  void BeginReplay(const wire::JournalEntry& input, JournalSpan commands);
  // In a replay, fails if the code has left out a command. `instead` says what it did.
  void EndTurn(const char* instead);

  // Returns the command's number.
  uint32_t Add(const wire::JournalEntry& command);
  uint32_t Add(const wire::JournalEntry& command, Context::Sent send);
  // In a replay, the journal's next entry if it matches `command`. Otherwise null.
  const wire::JournalEntry* NextIfMatching(const wire::JournalEntry& command) const;

  // For each of these only the first failure counts.
  void FailWithMismatch(const std::string& in_journal, const std::string& in_code);
  void FailWithMisuse(const std::string& problem);

 private:
  void AddInput(const wire::JournalEntry& input);

  uint32_t size_ = 0;
  std::atomic<int64_t> now_ms_ = 0;
  TurnEffects* effects_ = nullptr;
  // The commands of the replayed turn that the code has yet to give.
  JournalSpan recorded_;
  absl::Status failure_;
};

}  // namespace waybill::internal
