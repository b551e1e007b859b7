#include "tests/security/plain_call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "rpc/transport/tls.h"
#include "tests/support/eventually.h"

namespace waybill::security_test {

absl::StatusCode PlainCall(const ClientOptions& options, const std::string& method,
                           const std::string& request) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(
      options.broker, transport::DialCredentials(options.broker, options.tls), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + test_support::kPatience);
  if (!options.token.empty()) context.AddMetadata("authorization", "Bearer " + options.token);
  grpc::CompletionQueue queue;
  const grpc::Slice slice(request);
  const auto call = stub.PrepareUnaryCall(&context, method, grpc::ByteBuffer(&slice, 1), &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return static_cast<absl::StatusCode>(status.error_code());
}

}  // namespace waybill::security_test
