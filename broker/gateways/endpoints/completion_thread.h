#pragma once

#include <grpcpp/completion_queue.h>

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "broker/gateways/endpoints/grpc_call.h"

namespace waybill::endpoints {

// A call to a gRPC server, whose operations complete on a CompletionThread.
class RunningCall {
 public:
  // The completion queue's tag: one operation of a call.
  struct Operation {
    RunningCall& call;
  };

  virtual ~RunningCall() = default;

  virtual void Start() = 0;
  // Thread-safe.
  virtual void TryCancel() = 0;
  // Takes the result of an operation and starts what follows. False once the call has ended, with no
  // operation under way.
  virtual bool Advance(const Operation& completed, bool ok) = 0;
  virtual GrpcResult Result() = 0;
};

// A completion queue and its thread.
class CompletionThread {
 public:
  explicit CompletionThread(EventLoop& loop) : loop_(loop) {}
  // Cancels the calls, and waits for them.
  ~CompletionThread();

  grpc::CompletionQueue& queue() { return queue_; }
  // Keeps the call until it has ended, and then calls `done` on the loop.
  Cancel Start(const std::shared_ptr<RunningCall>& call, GrpcCallRunner::Callback done);

 private:
  struct Running {
    std::shared_ptr<RunningCall> call;
    GrpcCallRunner::Callback done;
  };

  void Run();
  void Complete(RunningCall& call);

  EventLoop& loop_;
  grpc::CompletionQueue queue_;
  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::map<RunningCall*, Running> running_;
  std::thread thread_{[this] { Run(); }};
};

}  // namespace waybill::endpoints
