#include "rpc/transport/grpc/accepted_call.h"

#include <utility>

namespace waybill::transport {

void AcceptedCall::Request(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
                           Tag& arrival) {
  context_.AsyncNotifyWhenDone(static_cast<Tag*>(this));
  service.RequestCall(&context_, &stream_, &queue, &queue, &arrival);
}

void AcceptedCall::OnCancelled(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (!ended_) {
    on_cancelled_ = std::move(callback);
  } else if (cancelled_) {
    lock.unlock();
    callback();
  }
}

Stream* AcceptedCall::Complete(bool /*ok*/) {
  const std::shared_ptr<AcceptedCall> self = std::move(self_);
  std::unique_lock lock(mutex_);
  ended_ = true;
  cancelled_ = context_.IsCancelled();
  const std::function<void()> callback = std::exchange(on_cancelled_, nullptr);
  lock.unlock();
  if (cancelled_ && callback) callback();
  return nullptr;
}

void AcceptedCall::Drop() {
  const std::shared_ptr<AcceptedCall> self = std::move(self_);
  on_cancelled_ = nullptr;
}

}  // namespace waybill::transport
