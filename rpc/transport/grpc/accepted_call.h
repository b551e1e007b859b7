#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "rpc/transport/grpc/tag.h"

namespace waybill::transport {

// A gRPC call of any method, at the end that accepts it.
class AcceptedCall final : public std::enable_shared_from_this<AcceptedCall>, private Tag {
 public:
  // Waits for the next call. `arrival` completes when one has come, and Start() must follow.
  void Request(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue, Tag& arrival);
  // From now on the call keeps itself alive until gRPC reports that it has ended.
  void Start() { self_ = shared_from_this(); }

  grpc::GenericServerContext& context() { return context_; }
  grpc::GenericServerAsyncReaderWriter& stream() { return stream_; }

  // Thread-safe. If the call has already been cancelled, `callback` runs at once, on this thread.
  void OnCancelled(std::function<void()> callback);

 private:
  Stream* Complete(bool ok) override;
  void Drop() override;

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  std::shared_ptr<AcceptedCall> self_;

  std::mutex mutex_;
  bool ended_ = false;
  bool cancelled_ = false;
  std::function<void()> on_cancelled_;
};

}  // namespace waybill::transport
