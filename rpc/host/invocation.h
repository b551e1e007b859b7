#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "rpc/common/clock.h"
#include "waybill/context.h"
#include "waybill/interceptor.h"
#include "waybill/service.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

class DeliveryQueue;
using Interceptors = std::vector<std::shared_ptr<Interceptor>>;

Context::Envelope EnvelopeOf(const wire::Message& message, int attempt, int id_offset = 0);

// One delivery, from the start of its handler to its outcome.
class Invocation final : public Context, public ReplySink {
 public:
  // What the DeliveryQueue tracks about it. Guarded by that queue's mutex.
  struct Tracking {
    Clock::time_point started;
    Clock::time_point limit = Clock::time_point::max();
    // True until it has an outcome or is cancelled.
    bool open = true;
    bool occupies_worker = false;
    // Cancelled while it occupied a worker.
    bool cancelled_on_worker = false;
    // Counts the client's connections. It never changes.
    uint64_t connection = 0;
    // Wakes a handler that waits in its stream.
    std::function<void()> on_cancel{};
  };

  // With an `index` above zero, it is the delivery that one of `next_payloads` stands for, counted from 1.
  Invocation(std::shared_ptr<DeliveryQueue> deliveries, std::shared_ptr<wire::Delivery> delivery, int index);

  // The invocation whose handler runs on this thread, or null.
  static Invocation* current();

  uint64_t token() const { return delivery_->token() + index_; }
  bool direct() const { return delivery() == Delivery::kDirect; }
  Tracking& tracking() { return tracking_; }
  // Only a router may take more than their number from these, since it gets no `next_payloads`.
  const google::protobuf::RepeatedPtrField<wire::Message>& messages() const { return delivery_->messages(); }
  std::string& payload(int message = 0) {
    return index_ == 0 ? *delivery_->mutable_messages(message)->mutable_payload()
                       : *delivery_->mutable_next_payloads(index_ - 1);
  }
  Requests& requests() { return requests_; }

  // Adds to requests(). False if the payload is invalid, which finishes the invocation.
  bool DecodeRequest(const google::protobuf::Message& prototype, const std::string& encoded);
  // False if an interceptor has finished the invocation in the handler's place.
  bool PassInterceptors();
  // Calls `handler`. An exception from it fails the invocation.
  void Run(absl::FunctionRef<void()> handler);

  void Finish(RawResult result) override;
  void Drop() override;
  // Finishes without having run the handler.
  void Refuse(wire::Outcome::Verdict verdict, const absl::Status& why);

  // Finishes with this outcome, and runs no interceptor.
  void FinishWith(std::unique_ptr<wire::Outcome> outcome);

  // Null unless the delivery is for a workflow's run.
  const wire::Turn* turn() const { return delivery_->has_turn() ? &delivery_->turn() : nullptr; }
  // Adds messages to the outcome. Fails if it cannot commit with them.
  absl::Status AddSends(std::vector<Sent>& sends, wire::Outcome& outcome) const;
  // As Finish(), with an outcome that is complete.
  void FinishTurn(absl::StatusOr<std::unique_ptr<wire::Outcome>> outcome);

  // Goes with the outcome that Finish() makes.
  void SetMetadata(std::unique_ptr<wire::ReplyMetadata> metadata) { metadata_ = std::move(metadata); }
  void ForbidState() { effects().may_have_state = false; }
  using Context::MarkCancelled;

 private:
  MessageId NextId() override;
  // Whether AddEffects() has anything to add or to refuse.
  bool HasEffects() const;
  // Adds the handler's sends, cancels and state to the outcome. Fails if they cannot commit.
  absl::Status AddEffects(wire::Outcome& outcome);
  absl::Status AddSend(Sent& sent, wire::Message& message) const;
  absl::Status CheckSize(const wire::Outcome& outcome) const;
  absl::Status AddState(wire::Outcome& outcome);

  const std::shared_ptr<DeliveryQueue> deliveries_;
  const std::shared_ptr<wire::Delivery> delivery_;
  const int index_;
  Requests requests_;
  std::unique_ptr<wire::Outcome> turn_outcome_;
  std::unique_ptr<wire::ReplyMetadata> metadata_;
  size_t interceptors_passed_ = 0;
  bool dropped_by_exception_ = false;
  std::atomic<bool> finished_ = false;
  Tracking tracking_;
};

}  // namespace waybill::internal
