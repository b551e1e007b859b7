#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "rpc/common/async_questions.h"
#include "rpc/host/delivery_queue.h"
#include "rpc/host/invocation.h"
#include "waybill/service.h"

namespace waybill::internal {

// The handler's end of a streaming call, as the host sees it.
class HostedStream : public HandlerStream {
 public:
  // For when the handler has returned or thrown. It waits until the call's outcome cannot overtake its
  // replies. An error replaces the handler's result.
  virtual absl::Status Close() = 0;
};

// Runs each handler of a streaming method on a thread of its own, so that open streams leave the workers to
// other calls. Thread-safe.
class StreamHandlers {
 public:
  StreamHandlers(DeliveryQueue& deliveries, std::shared_ptr<AsyncQuestions> questions, int max_streams)
      : deliveries_(deliveries), questions_(std::move(questions)), max_streams_(max_streams) {}
  ~StreamHandlers() { Join(); }

  // Whether the call is of the kind that `handler` takes. Otherwise it is refused.
  static bool CheckKind(Invocation& invocation, const MethodHandler& handler);
  // Sees to it that the invocation is finished. `handler` must be valid until Join(). A persistent call keeps
  // this worker until its handler returns or has to wait for a reader.
  void Start(const std::shared_ptr<Invocation>& invocation, const MethodHandler& handler);
  // Waits for the threads, once the delivery queue is closed.
  void Join();

 private:
  using Threads = std::list<std::thread>;

  // `stream` is null for a direct call, whose thread opens one.
  absl::Status StartThread(const std::shared_ptr<Invocation>& invocation, const MethodHandler& handler,
                           std::shared_ptr<HostedStream> stream);
  void Run(Invocation& invocation, const MethodHandler& handler, std::shared_ptr<HostedStream> stream);
  void OnThreadEnded(Threads::iterator thread);

  DeliveryQueue& deliveries_;
  const std::shared_ptr<AsyncQuestions> questions_;
  const int max_streams_;

  std::mutex mutex_;
  std::condition_variable thread_ended_;
  // How many handlers have yet to return.
  int running_ = 0;
  Threads threads_;
  // The thread that has ended last. The next one to end joins it.
  std::thread ended_;
};

}  // namespace waybill::internal
