#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "waybill/wire.pb.h"

namespace waybill::simulation {

inline constexpr const char* kFlow = "Flow";
inline constexpr const char* kFlowMethod = "sim.Flow/Run";
inline constexpr const char* kFlowSignal = "sim.Flow/Signal";
// A route sends its calls to either node.
inline constexpr const char* kFlowService = "Service";

// An offer of that workflow and its signal.
wire::Offer FlowOffer();

// The code of the simulated workflow, for one run. It makes a call, runs a step and sleeps, all at once. Then
// it runs two more steps, waits for the signals "0", "1" and "2", and replies with them. The letters of its
// input add to that:
//
//   r   it first restarts
//   c   it also calls a child on node n1
//   l   it is such a child, and waits for no signal
//   x   it, or its child, waits until it is cancelled
//
// After ten minutes it gives up with DEADLINE_EXCEEDED. As it ends, it sends its run's number to kLedger.
class WorkflowProgram {
 public:
  explicit WorkflowProgram(uint64_t run) : run_(run) {}

  // Appends the input and the commands that follow from it.
  wire::Outcome Take(const wire::JournalEntry& input);
  // Takes the entries from this number on, apart from those that it has. False if they are not what it would
  // do.
  bool Replay(uint32_t first, const std::vector<wire::JournalEntry>& entries);

  uint32_t size() const { return static_cast<uint32_t>(journal_.size()); }

 private:
  bool Has(char letter) const { return input_.find(letter) != std::string::npos; }
  wire::JournalEntry& Add(wire::JournalEntry::Kind kind);
  void Send(wire::JournalEntry::Kind kind, const std::string& to, const std::string& key,
            const std::string& payload);
  void Begin(int64_t now);
  void StopSteps();
  void GoOn();
  void End(const absl::Status& status);

  uint64_t run_;
  std::vector<wire::JournalEntry> journal_;
  wire::Outcome outcome_;
  std::string input_;
  std::set<uint32_t> open_;
  uint32_t deadline_ = 0;
  int steps_left_ = 2;
  std::vector<wire::JournalEntry> signals_;
  bool cancelled_ = false;
  bool is_valid_ = true;
};

}  // namespace waybill::simulation
