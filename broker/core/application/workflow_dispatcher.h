#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/application/direct_dispatcher.h"
#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/instances.h"
#include "broker/core/application/key_state_store.h"
#include "broker/core/application/outcome_handler.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/queue/entry.h"
#include "broker/core/workflows/run_context.h"
#include "broker/core/workflows/run_control.h"
#include "broker/core/workflows/run_gate.h"
#include "broker/core/workflows/run_reader.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Ties an application's workflows to its instances: it gives each delivery for a run its Turn, and acts on
// the outcome. The QueueDispatcher still decides when a message starts.
class WorkflowDispatcher final : private RunContext::Host {
 public:
  WorkflowDispatcher(DispatchContext& context, DirectDispatcher& direct, Task& owner,
                     storage::Application& record);

  RunControl& control() { return control_; }
  // Empty unless the method is a workflow or a signal.
  std::string WorkflowOf(const std::string& method) const;
  // Takes the workflows and signals from the instances' offers. Returns whether the record has changed.
  bool UpdateMethods();
  void Describe(admin::ApplicationStatus& status) const;
  // For one that held deliveries.
  void OnInstanceGone() { runs_.MarkStepsAsMaybeRun(); }
  static bool IsStoppedStep(const Entry& entry) {
    return entry.run_work && entry.run_work->IsStoppedStep(entry.envelope());
  }
  // See QueueOwner.
  void InterruptHandler(uint64_t position) override;
  bool CancelRunOf(const records::FoundMessage& call, const std::string& reason);

  // Whether the message is for a run. The functions below are only for such a message.
  bool Handles(const wire::Message& message) const {
    return IsForRun(message) ||
           (!record_.workflows().empty() && record_.workflows().contains(message.method()));
  }
  // As RunGate::Admit().
  bool Admit(Entry& entry);
  // The instance that has most of the journal, or zero.
  static ConnectionId PreferredInstance(const Entry& entry);
  // Returns whether it has dealt with a message that no connected instance may get.
  bool OnNoInstanceFor(Entry& entry);
  // Returns the commit that the delivery must wait for.
  uint64_t AddTurn(Entry& entry, OutgoingDelivery& delivery);
  static void OnReleased(const Entry& entry);

  // The rest is in workflow_outcomes.cc.

  // Returns whether the outcome needs a read first. It is then given to `commit` when that finishes.
  bool ReadsFirst(const Instance& instance, wire::Outcome& outcome,
                  std::function<void(wire::Outcome&)> commit);
  // False if the outcome is to be handled as any other.
  bool OnOutcome(const Instance& instance, Entry& entry, wire::Outcome& outcome, OutcomeHandler& outcomes);
  // For an attempt that has failed, with its error in the entry. False if the retry policy is to go on.
  bool OnFailedAttempt(Entry& entry, bool is_last, DeadLetterReason reason);

 private:
  void CommitSends(wire::Outcome& outcome, const std::string& key) override {
    context_.CommitEffects(outcome, key);
  }
  void OnKeyReleased(const std::string& key) override { direct_.Resume(key); }

  static RunNeeds NeedsOf(const Entry& entry, const wire::Outcome& outcome);
  void OnTurnDone(const Instance& instance, Entry& entry, wire::Outcome& outcome);
  void OnStepDone(const Instance& instance, Entry& entry, wire::Outcome& outcome);
  bool OnFinalError(Entry& entry, wire::Outcome& outcome);
  void CommitTurn(const Instance& instance, Entry& entry, wire::Outcome& outcome);
  // Queues a step's result as an input, and ends its message.
  void QueueResult(Entry& step, const wire::JournalEntry& result);
  void FailFirstWaiting(Entry& entry, const wire::Status& error);
  void Hold(Entry& entry, const wire::Status& why, bool awaits_instance);
  // Defers the message if there is none.
  bool HasRoom(Entry& entry, const wire::Outcome& outcome, uint64_t added_bytes, uint64_t freed_bytes);

  DispatchContext& context_;
  DirectDispatcher& direct_;
  Queue& queue_;
  storage::Application& record_;
  RunContext runs_;
  RunControl control_{runs_};
  RunGate gate_{runs_, control_};
};

}  // namespace waybill::core
