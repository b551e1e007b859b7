#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rpc/workflow/workflow_run.h"
#include "waybill/service.h"

namespace waybill::test_support {

// Keeps one run's journal as a broker would, for the first workflow of a service.
//
// Each input goes to a run that has taken all earlier turns, and to one that has just replayed the journal.
// It throws if their commands differ, so every test of the engine also tests the replay at each of its turns.
class TestJournal {
 public:
  // Each turn's commands, as "NUMBER DESCRIPTION".
  using Commands = std::vector<std::string>;

  static constexpr uint64_t kRun = 7;
  static constexpr int64_t kStartMs = 1'000'000;

  explicit TestJournal(const Service& hosted);

  Commands Start(const google::protobuf::Message& input);
  Commands Signal(std::string_view signal, const google::protobuf::Message& payload);
  Commands Finish(uint32_t step, const internal::RawResult& result = std::string());
  // Finishes a RUN with the result of its function.
  Commands CallFunction(uint32_t step);
  Commands Cancel();

  void Advance(absl::Duration span) { now_ms_ += absl::ToInt64Milliseconds(span); }
  // Destroys the coroutines, as a deploy or an eviction does. The next input replays the journal first.
  void Evict() { warm_ = nullptr; }

  // These three are about the last turn. After a failure, the journal is as it was before.
  const absl::Status& failure() const { return failure_; }
  const wire::TurnOutcome& outcome() const { return effects_.outcome; }
  const std::vector<Context::Sent>& sends() const { return effects_.sends; }

  const wire::JournalEntry& entry(uint32_t number) const {
    return exported_.entries(static_cast<int>(number));
  }
  // Waits for signals count too.
  const std::set<uint32_t>& open_steps() const { return open_; }
  internal::WorkflowRun& run() { return *warm_; }
  // A line of `waybill workflow export`.
  std::string Export() const;

 private:
  Commands TakeTurn(wire::JournalEntry input);
  absl::StatusOr<std::unique_ptr<internal::WorkflowRun>> Replay() const;
  Commands Describe(const wire::TurnOutcome& turn) const;
  void Append(const wire::JournalEntry& added);

  const internal::WorkflowDefinition& definition_;
  wire::ExportedRun exported_;
  std::set<uint32_t> open_;
  int64_t now_ms_ = kStartMs;
  std::unique_ptr<internal::WorkflowRun> warm_;
  internal::TurnEffects effects_;
  absl::Status failure_;
};

// The same line for any run.
std::string ExportLine(const wire::ExportedRun& exported);

}  // namespace waybill::test_support
