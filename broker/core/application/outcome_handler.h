#pragma once

#include <optional>
#include <string>

#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/instances.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Acts on the outcome of a queued delivery: ends its messages, retries them or makes them dead letters.
class OutcomeHandler {
 public:
  // A failed attempt.
  struct Failure {
    wire::Status error;
    // Why the message is a dead letter if this was its last attempt.
    DeadLetterReason reason = admin::MessageReport::EXHAUSTED;
    std::optional<Millis> retry_after{};
  };

  explicit OutcomeHandler(DispatchContext& context) : context_(context), queue_(context.queue) {}

  // Returns whether the outcome has committed as a success.
  bool Apply(Instance& instance, const DeliveryBatch& batch, wire::Outcome& outcome);
  // Schedules the next attempt as the retry policy says, or makes dead letters after the last one.
  void FailAttempt(const Instance& instance, const DeliveryBatch& batch, const Failure& failure);
  void GiveBack(const DeliveryBatch& batch);
  // Gives the batch back for the other instances, unless none is left that may get it.
  bool LeaveToOthers(const Instance& instance, const DeliveryBatch& batch);

  // A router's whole queue waits for room, since a pause for one batch would change the order.
  Millis halted_until() const { return halted_until_; }

  // For a ready message that none of the connected instances may get.
  void OnNoInstanceFor(Entry& entry);
  // Why a handler has lately held a message, or empty.
  std::string HoldWarning() const;

 private:
  void OnHeld(const Instance& instance, const DeliveryBatch& batch, const wire::Status& why);
  // Whether an instance that implements more than the connected ones may be restarting.
  bool MayInstanceReturn() const;
  Millis LongestHold() const;
  // Has it tried again later, without using up an attempt.
  void Hold(Entry& entry, const wire::Status& why);
  bool Succeed(const DeliveryBatch& batch, wire::Outcome& outcome);
  bool HasRoomToMove(const DeliveryBatch& batch, const wire::Outcome& outcome) const;
  void Move(const DeliveryBatch& batch, const wire::Outcome& outcome);
  void Skip(Instance& instance, const DeliveryBatch& batch, wire::Status error);
  void FailFinally(const DeliveryBatch& batch, wire::Outcome& outcome);

  DispatchContext& context_;
  Queue& queue_;
  Millis halted_until_ = 0;
  std::string hold_warning_;
  Millis hold_warning_until_ = 0;
};

}  // namespace waybill::core
