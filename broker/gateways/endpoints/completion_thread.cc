#include "broker/gateways/endpoints/completion_thread.h"

#include <pthread.h>

#include <utility>

namespace waybill::endpoints {

// No operation may start on a queue that is shut down, so the calls must end first.
CompletionThread::~CompletionThread() {
  std::unique_lock lock(mutex_);
  for (const auto& [address, running] : running_) running.call->TryCancel();
  call_ended_.wait(lock, [this] { return running_.empty(); });
  lock.unlock();
  queue_.Shutdown();
  thread_.join();
}

Cancel CompletionThread::Start(const std::shared_ptr<RunningCall>& call, GrpcCallRunner::Callback done) {
  {
    const std::scoped_lock lock(mutex_);
    running_[call.get()] = {call, std::move(done)};
  }
  call->Start();
  return [weak = std::weak_ptr(call)] {
    if (const std::shared_ptr<RunningCall> running = weak.lock()) running->TryCancel();
  };
}

void CompletionThread::Run() {
  pthread_setname_np(pthread_self(), "wb-grpc-calls");
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
    const auto& operation = *static_cast<RunningCall::Operation*>(tag);
    if (!operation.call.Advance(operation, ok)) Complete(operation.call);
  }
}

void CompletionThread::Complete(RunningCall& call) {
  GrpcResult result = call.Result();
  const std::scoped_lock lock(mutex_);
  loop_.Post([done = std::move(running_.extract(&call).mapped().done), result = std::move(result)]() mutable {
    done(std::move(result));
  });
  call_ended_.notify_one();
}

}  // namespace waybill::endpoints
