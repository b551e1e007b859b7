#include "rpc/transport/grpc/grpc_server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_posix.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "rpc/transport/grpc/keepalive.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/limits.h"

namespace waybill::transport {
namespace {

// How long a plain gRPC client with a call under way may leave a ping unanswered.
constexpr std::chrono::milliseconds kPlainClientTimeout = std::chrono::minutes(5);
// What gRPC may hold of messages that have not wholly arrived. Past it, gRPC ends streams.
constexpr size_t kMaxBufferedBytes = size_t{2} << 30;
// A connection without calls gets no pings. If its peer's machine is gone, TCP's own probes find that out.
constexpr int kTcpKeepaliveIdleSeconds = 60;

void ConfigureTcpSocket(int fd) {
  constexpr int kOn = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof(kOn));
  setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &kOn, sizeof(kOn));
  setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &kTcpKeepaliveIdleSeconds, sizeof(kTcpKeepaliveIdleSeconds));
}

}  // namespace

absl::Status GrpcServer::Start(size_t max_message_bytes) {
  tcp_connections_ = builder_.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      TcpServerCredentials(options_.tls));
  // The HeartbeatMonitor holds Waybill's own peers to the heartbeat timeout.
  const std::chrono::milliseconds timeout = std::max(options_.heartbeat_timeout, kPlainClientTimeout);
  for (const auto& [name, value] : KeepaliveArguments(PingInterval(options_.heartbeat_timeout), timeout))
    builder_.AddChannelArgument(name, value);
  builder_.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(2 * wire::kMaxHeaderBytes));
  builder_.SetMaxReceiveMessageSize(static_cast<int>(max_message_bytes));
  builder_.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferedBytes));
  builder_.RegisterAsyncGenericService(&service_);
  server_ = builder_.BuildAndStart();
  return server_ ? absl::OkStatus() : absl::UnavailableError("cannot start the gRPC server");
}

void GrpcServer::Serve(NewConnection connection) {
  const int fd = connection.socket.Release();
  if (connection.listener->is_unix()) {
    heartbeats_.AddUnixSocket(fd);
    // This way gRPC names the peer "fd:N". Otherwise all peers on Unix sockets would have the same name.
    return grpc::AddInsecureChannelFromFd(server_.get(), fd);
  }
  ConfigureTcpSocket(fd);
  heartbeats_.AddTcpSocket(fd);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
  parameters.listener_fd = connection.listener->fd();
  parameters.fd = fd;
  tcp_connections_->HandleNewConnection(&parameters);
}

void GrpcServer::Shutdown() {
  if (server_) server_->Shutdown(gpr_now(GPR_CLOCK_MONOTONIC));
}

}  // namespace waybill::transport
