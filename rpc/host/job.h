#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "rpc/client/clock.h"
#include "waybill/context.h"
#include "waybill/interceptor.h"
#include "waybill/service.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

class Inbox;
using Interceptors = std::vector<std::shared_ptr<Interceptor>>;

Context::Envelope EnvelopeOf(const wire::Message& message, int attempt);

// One delivery, from the start of its handler to its outcome.
class Job final : public Context, public ReplySink {
 public:
  // The inbox's notes, guarded by its mutex.
  struct Standing {
    Clock::time_point started;
    Clock::time_point limit = Clock::time_point::max();
    // Its outcome has yet to come, and will count.
    bool open = true;
    bool occupies_worker = false;
    // Cancelled while it occupied a worker.
    bool orphaned = false;
  };

  Job(std::shared_ptr<Inbox> inbox, std::unique_ptr<wire::Delivery> delivery);

  // The job whose handler runs on this thread, or null.
  static Job* current();

  uint64_t token() const { return delivery_->token(); }
  bool direct() const { return delivery() == Delivery::kDirect; }
  Standing& standing() { return standing_; }
  google::protobuf::RepeatedPtrField<wire::Message>& messages() { return *delivery_->mutable_messages(); }
  Requests& requests() { return requests_; }

  // False if an interceptor has finished the job in the handler's place.
  bool PassInterceptors();
  // Calls `handler`, and takes an exception for the job's failure.
  void Run(absl::FunctionRef<void()> handler);

  void Finish(RawResult result) override;
  void Drop() override;
  // Finishes with a verdict that no handler gives.
  void Refuse(wire::Outcome::Verdict verdict, const absl::Status& why);

  // Finishes with an outcome as it stands.
  void FinishWith(std::unique_ptr<wire::Outcome> outcome);

  void ForbidState() { effects().may_have_state = false; }
  using Context::MarkCancelled;

 private:
  MessageId NextId() override;
  // An error if they cannot commit.
  absl::Status AddEffects(wire::Outcome& outcome);
  absl::Status AddSend(Sent& sent, wire::Message& message) const;
  absl::Status AddState(wire::Outcome& outcome);

  const std::shared_ptr<Inbox> inbox_;
  const std::unique_ptr<wire::Delivery> delivery_;
  Requests requests_;
  size_t interceptors_passed_ = 0;
  bool dropped_by_exception_ = false;
  std::atomic<bool> finished_ = false;
  Standing standing_;
};

}  // namespace waybill::internal
