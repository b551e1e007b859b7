#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>

#include "absl/status/status.h"
#include "rpc/transport/acceptor.h"
#include "rpc/transport/grpc/heartbeat_monitor.h"
#include "rpc/transport/transport.h"

namespace waybill::transport {

// The listening side of a transport: a gRPC server that takes calls of any method, on the connections that
// an Acceptor gives it.
class GrpcServer {
 public:
  // Both must outlive it.
  GrpcServer(const TransportOptions& options, HeartbeatMonitor& heartbeats)
      : options_(options), heartbeats_(heartbeats) {}

  // Once, before Start(). The queue must outlive the server.
  std::unique_ptr<grpc::CompletionQueue> NewQueue() { return builder_.AddCompletionQueue(); }
  absl::Status Start(size_t max_message_bytes);
  // Thread-safe.
  void Serve(NewConnection connection);
  // Cancels every call.
  void Shutdown();

  grpc::AsyncGenericService& service() { return service_; }

 private:
  const TransportOptions& options_;
  HeartbeatMonitor& heartbeats_;
  grpc::ServerBuilder builder_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_connections_;
};

}  // namespace waybill::transport
