#include "broker/gateways/grpc/grpc_gateway.h"

#include <deque>
#include <functional>
#include <utility>

#include "broker/gateways/grpc/call_limiter.h"
#include "broker/gateways/grpc/call_thread.h"
#include "broker/gateways/grpc/error_response.h"
#include "broker/gateways/grpc/health.h"
#include "broker/gateways/grpc/reflection.h"
#include "broker/gateways/grpc/unary_call.h"
#include "broker/gateways/grpc/workflow_call.h"

namespace waybill::plain_grpc {
namespace {

using transport::IncomingCall;

constexpr size_t kUnaryCallThreads = 4;
constexpr absl::Duration kShutdownGrace = absl::Seconds(1);

// Gives each call to a thread. Health and reflection have threads of their own, so that they answer while
// other calls are at their limits.
class CallDispatcher final : public GrpcGateway {
 public:
  CallDispatcher(gateway::Gateway& gateway, const Limits& limits)
      : gateway_(gateway),
        limiter_(std::make_shared<CallLimiter>(limits)),
        health_thread_("wb-grpc-health", limits.health_streams),
        reflection_thread_("wb-grpc-reflect", limits.reflection_streams) {
    while (unary_threads_.size() < kUnaryCallThreads) unary_threads_.emplace_back("wb-grpc-calls");
    gateway.broker().SetPlainCallHandler(
        [this](std::shared_ptr<IncomingCall> call) { Dispatch(std::move(call)); });
  }

  ~CallDispatcher() override {
    gateway_.broker().SetPlainCallHandler(
        [](const std::shared_ptr<IncomingCall>& call) { call->Finish(RefusalResponse(StoppingError())); });
    limiter_->AwaitNoCalls(kShutdownGrace);
    unary_threads_.clear();
    // Waits for the aborted calls' responses to be written.
    limiter_->AwaitNoCalls(kShutdownGrace);
  }

 private:
  // Runs on the broker's loop.
  void Dispatch(std::shared_ptr<IncomingCall> call) {
    const std::string peer = call->peer();
    const size_t connection = std::hash<std::string>()(peer);
    if (IsHealthMethod(call->method()))
      return health_thread_.Add(connection, NewHealthCall(std::move(call), gateway_));
    if (IsReflectionMethod(call->method()))
      return reflection_thread_.Add(connection, NewReflectionCall(std::move(call), gateway_));
    absl::StatusOr<std::shared_ptr<CallLimiter::Slot>> slot = limiter_->Admit(peer);
    if (!slot.ok()) return call->Finish(RefusalResponse(slot.status()));
    // One connection's calls share a thread, so they stay in the order in which their requests come.
    CallThread& thread = unary_threads_[connection % unary_threads_.size()];
    if (IsWorkflowsMethod(call->method()))
      return thread.Add(connection,
                        NewWorkflowsCall(std::move(call), gateway_, limiter_->limits(), *std::move(slot)));
    thread.Add(connection, NewUnaryCall(std::move(call), gateway_, limiter_->limits(), *std::move(slot)));
  }

  gateway::Gateway& gateway_;
  const std::shared_ptr<CallLimiter> limiter_;
  CallThread health_thread_;
  CallThread reflection_thread_;
  std::deque<CallThread> unary_threads_;
};

}  // namespace

std::unique_ptr<GrpcGateway> GrpcGateway::Open(gateway::Gateway& gateway, const Limits& limits) {
  return std::make_unique<CallDispatcher>(gateway, limits);
}

}  // namespace waybill::plain_grpc
