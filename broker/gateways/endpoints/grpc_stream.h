#pragma once

#include <memory>

#include "broker/gateways/endpoints/completion_thread.h"

namespace waybill::endpoints {

// A streaming call to a gRPC server, for a request that has a `stream`. It reads a reply only while its
// caller has credit, and gives credit for a request only once gRPC has taken it.
std::shared_ptr<RunningCall> NewStreamingCall(GrpcRequest request, grpc::CompletionQueue& queue,
                                              EventLoop& loop);

}  // namespace waybill::endpoints
