#pragma once

#include <cstdint>
#include <string>

#include "broker/core/application/direct_dispatcher.h"
#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/instances.h"
#include "broker/core/application/outcome_handler.h"
#include "broker/core/application/undo_gate.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Hands an application's queued messages to its instances.
class QueueDispatcher {
 public:
  QueueDispatcher(DispatchContext& context, DirectDispatcher& direct, Task& owner)
      : context_(context),
        queue_(context.queue),
        direct_(direct),
        undo_gate_(context.deps.now, context.deps.undo_records, context.queue, direct, owner) {}

  // Delivers from the front of the queue for as long as instances have credit.
  void Dispatch(Wakeup& wakeup);
  // Returns whether the outcome has committed as a success. It ignores a stale token.
  bool OnOutcome(Instance& instance, wire::Outcome& outcome);
  // Takes back the deliveries after `token`, without using up attempts.
  void TakeBack(Instance& instance, uint64_t token);
  // Ends a message that an instance holds alone, and tells the instance. False if none does.
  bool Cancel(uint64_t position);
  void OnInstanceDied(Instance& instance);

  // Why a ready message has not started, if instances are connected and it is not just that they are busy.
  std::string WaitReason(const wire::Message& message) const;
  // The same, but only for a limit or a back-off.
  std::string LimitReason(const wire::Message& message) const;
  // Whether a limit or a back-off of the whole application has ended the last Dispatch().
  bool is_held_back() const { return held_back_; }
  std::string HoldWarning() const { return outcomes_.HoldWarning(); }

 private:
  // What came of trying to start a message.
  enum class StartResult : uint8_t {
    kTaken,
    kNoInstanceFree,
    kWaitsForBatch,
    // A limit holds back this message, its whole FIFO, or everything.
    kMessageLimited,
    kFifoLimited,
    kAllLimited,
  };

  void StepBackOffs(Wakeup& wakeup);
  // For the call of a workflow. Returns whether it is still ready, and would open a run.
  bool AdmitStart(Entry& start);
  void DispatchBehindLimit(Wakeup& wakeup);
  void DispatchInTurn(Wakeup& wakeup);
  StartResult TryStart(Entry& entry, Wakeup& wakeup);
  StartResult TryStartTurn(Entry& entry);
  // Has the queue pass over all that the limit holds back.
  StartResult OnLimit(const Entry& entry, const Limiter::Wait& wait, Wakeup& wakeup);
  // For a message that alone is held back. Returns whether it is out of the way of those behind it.
  bool MoveAside(Entry& entry, size_t passed_over, Wakeup& wakeup);
  // Empty if more of a batch is on its way from disk.
  DeliveryBatch Gather(Entry& first, const wire::Offer::Method& handler);
  DeliveryBatch GatherForRouter(Entry& first, size_t max_messages);
  bool IsWorthWaiting(size_t batch_size);
  void Deliver(Instance& instance, DeliveryBatch batch);
  // Takes a delivery from the instance and calls `finish` with it. Its keys are then free for direct calls.
  template <typename Finish>
  void Release(Instance& instance, uint64_t token, Finish finish);

  DispatchContext& context_;
  Queue& queue_;
  DirectDispatcher& direct_;
  UndoGate undo_gate_;
  OutcomeHandler outcomes_{context_};
  bool held_back_ = false;
  // A batch that waits for more from disk.
  size_t waiting_batch_size_ = 0;
  uint64_t batch_grew_at_page_ = 0;
};

}  // namespace waybill::core
