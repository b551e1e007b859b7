#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/gateways/endpoints/event_loop.h"
#include "broker/gateways/endpoints/headers.h"
#include "broker/gateways/endpoints/stream_link.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace waybill::endpoints {

class CompletionThread;

struct GrpcRequest {
  std::shared_ptr<grpc::Channel> channel{};
  // "pkg.Service/Method".
  std::string method{};
  HeaderList headers{};
  std::string body{};
  absl::Duration timeout{};
  // For a streaming call, with the limit on each of its replies.
  std::shared_ptr<StreamLink> stream{};
  size_t max_reply_bytes = 0;
};

struct GrpcResult {
  // Some of the request may have left.
  bool sent = false;
  // With the server's details as payloads.
  absl::Status status{};
  std::string reply{};
  wire::ReplyMetadata metadata{};
  // The trailer grpc-retry-pushback-ms.
  std::optional<std::string> pushback{};
};

// Runs the calls of all gRPC endpoints on one completion queue, whose thread starts with the first call.
class GrpcCallRunner {
 public:
  using Callback = std::function<void(GrpcResult)>;

  explicit GrpcCallRunner(EventLoop& loop);
  // Cancels the calls under way, and waits until gRPC has ended them.
  ~GrpcCallRunner();

  // Calls `done` later, on the loop.
  Cancel Start(GrpcRequest request, Callback done);

 private:
  EventLoop& loop_;
  std::unique_ptr<CompletionThread> thread_;
};

}  // namespace waybill::endpoints
