#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/application/direct_desk.h"
#include "broker/core/application/workplace.h"

namespace waybill::core {

// Hands an application's queued messages to its instances, and acts on what comes of them.
class QueuedDesk {
 public:
  QueuedDesk(Workplace& place, DirectDesk& direct) : place_(place), queue_(place.queue), direct_(direct) {}

  // Delivers from the front of the queue for as long as instances have credit.
  void Dispatch(Wake& wake);

  // Returns whether the outcome has committed as a success. It ignores a stale token.
  bool OnOutcome(Instance& instance, wire::Outcome& outcome);
  // Takes back the deliveries after `token`, without using up attempts.
  void TakeBack(Instance& instance, uint64_t token);
  void OnInstanceDied(Instance& instance);

 private:
  // A failed attempt.
  struct Failure {
    wire::Status error;
    // Why the message is a dead letter if this was its last attempt.
    Reason reason = admin::MessageReport::EXHAUSTED;
    std::optional<Millis> retry_after{};
  };

  // Empty if more of a batch is on its way from disk.
  Parcel Gather(Entry& first, const wire::Offer::Method& handler);
  Parcel GatherForRouter(Entry& first, size_t batch);
  bool IsWorthWaiting(size_t batch_size);
  void Deliver(Instance& instance, Parcel parcel);
  Parcel Release(Instance& instance, uint64_t token);
  bool Judge(Instance& instance, const Parcel& parcel, wire::Outcome& outcome);
  bool Succeed(const Parcel& parcel, wire::Outcome& outcome);
  bool HasRoomToMultiply(const Parcel& parcel) const;
  void Move(const Parcel& parcel, const wire::Outcome& outcome);
  void Skip(Instance& instance, const Parcel& parcel, wire::Status error);
  void FailAttempt(const Instance& instance, const Parcel& parcel, const Failure& failure);
  void FailFinally(const Parcel& parcel, wire::Outcome& outcome);
  void GiveBack(const Parcel& parcel);

  // Runs `settle`, after which the parcel's keys are free for direct calls.
  template <typename Settle>
  void Settling(const Parcel& parcel, Settle settle);

  Workplace& place_;
  Queue& queue_;
  DirectDesk& direct_;
  // A router's whole queue waits for room, since a pause for one batch would change the order.
  Millis halted_until_ = 0;
  // A batch that waits for more from disk.
  size_t waiting_batch_size_ = 0;
  uint64_t batch_grew_at_page_ = 0;
};

}  // namespace waybill::core
