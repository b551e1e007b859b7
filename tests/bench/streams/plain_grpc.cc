#include "tests/bench/streams/plain_grpc.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <iostream>

#include "source.grpc.pb.h"
#include "tests/bench/streams/chunks.h"

namespace waybill::bench {
namespace {

class PlainSource final : public stream_bench::Source::Service {
  grpc::Status Fetch(grpc::ServerContext* /*context*/, const stream_bench::Order* order,
                     grpc::ServerWriter<stream_bench::Chunk>* writer) override {
    WriteChunks(*order, [&](const stream_bench::Chunk& chunk) {
      grpc::WriteOptions options;
      // A first write that is held back never ends, since the headers go with it.
      if (order->buffer_hint() && chunk.number() > 1) options.set_buffer_hint();
      return writer->Write(chunk, options);
    });
    return grpc::Status::OK;
  }
};

}  // namespace

void ServePlainGrpc() {
  PlainSource source;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&source);
  const auto server = builder.BuildAndStart();
  Require(server != nullptr, "cannot listen");
  std::cout << "listening on 127.0.0.1:" << port << "\n" << std::flush;
  server->Wait();
}

void FetchWithPlainGrpc(const std::string& address, const stream_bench::Order& order) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const auto stub = stream_bench::Source::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  const auto reader = stub->Fetch(&context, order);
  ChunkCounter counter(order);
  for (stream_bench::Chunk chunk; reader->Read(&chunk);) counter.Add(chunk);
  Require(reader->Finish().ok(), "the plain gRPC call has failed");
  counter.Finish();
}

}  // namespace waybill::bench
