// Plain gRPC: unary calls from the caller straight to the service, on one completion queue at each end.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "rpc/transport/grpc/buffer.h"
#include "tests/bench/peers/peer.h"

namespace waybill::peers {
namespace {

std::string LoopbackAt(int port) { return "127.0.0.1:" + std::to_string(port); }

template <typename Tag>
std::unique_ptr<Tag> NextOn(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  Require(queue.Next(&tag, &ok) && ok, "a gRPC operation has failed");
  return std::unique_ptr<Tag>(static_cast<Tag*>(tag));
}

void ServeGrpc(const Workload& workload, const std::function<void()>& ready) {
  struct Served {
    int steps = 0;
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer request;
  };
  // They last until the process ends.
  static grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(LoopbackAt(workload.port), grpc::InsecureServerCredentials());
  builder.RegisterAsyncGenericService(&service);
  static const auto queue = builder.AddCompletionQueue();
  static const auto server = builder.BuildAndStart();
  Require(server != nullptr, "cannot listen");
  const auto accept = [] {
    auto* call = new Served;
    service.RequestCall(&call->context, &call->stream, queue.get(), queue.get(), call);
  };
  for (int64_t i = 0; i < workload.in_flight; ++i) accept();
  ready();
  for (int64_t handled = 0; handled < workload.calls;) {
    Served* call = NextOn<Served>(*queue).release();
    if (++call->steps == 1) {
      accept();
      call->stream.Read(&call->request, call);
    } else if (call->steps == 2) {
      call->stream.WriteAndFinish(transport::ToBuffer(""), {}, grpc::Status::OK, call);
    } else {
      delete call;
      ++handled;
    }
  }
}

// Each request is `prefix` and then the payload.
void CallGrpc(const Workload& workload, Meter& meter, const std::string& method, const std::string& prefix) {
  struct Made {
    int64_t number = 0;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    grpc::ByteBuffer reply;
    grpc::Status status;
  };
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const auto channel =
      grpc::CreateCustomChannel(LoopbackAt(workload.port), grpc::InsecureChannelCredentials(), arguments);
  Require(channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10)),
          "cannot connect");
  grpc::GenericStub stub(channel);
  grpc::CompletionQueue queue;
  while (!meter.done()) {
    while (meter.may_start()) {
      auto* call = new Made;
      call->number = meter.started();
      const std::string_view payload = meter.Start();
      call->reader = stub.PrepareUnaryCall(
          &call->context, method,
          transport::ToBuffer(absl::StrCat(prefix, absl::string_view(payload.data(), payload.size()))),
          &queue);
      call->reader->StartCall();
      call->reader->Finish(&call->reply, &call->status, call);
    }
    const std::unique_ptr<Made> call = NextOn<Made>(queue);
    Require(call->status.ok(), "a call has failed");
    meter.Finish(call->number);
  }
}

}  // namespace

Peer PlainGrpc() {
  return {ServeGrpc,
          [](const Workload& workload, Meter& meter) { CallGrpc(workload, meter, "/Sink/Take", ""); }};
}

Peer GrpcThroughWaybill() {
  // The tag and the length of the field `filler` of a waybill.bench.Load.
  static_assert(kPayloadBytes == 256);
  return {nullptr, [](const Workload& workload, Meter& meter) {
            CallGrpc(workload, meter, "/waybill.bench.Sink/Take", "\x12\x80\x02");
          }};
}

}  // namespace waybill::peers
