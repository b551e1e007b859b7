#include "broker/gateways/endpoints/grpc_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <vector>

#include "absl/strings/numbers.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/client/clock.h"

namespace waybill::endpoints {
namespace {

constexpr absl::Duration kGiveUpCheck = absl::Milliseconds(100);

gpr_timespec In(absl::Duration span) {
  const int64_t microseconds = absl::ToInt64Microseconds(internal::Bounded(span));
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_micros(microseconds, GPR_TIMESPAN));
}

std::string BytesOf(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  std::string bytes;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  return bytes;
}

absl::Duration PushbackOf(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find("grpc-retry-pushback-ms");
  int64_t milliseconds = 0;
  if (found == trailers.end() ||
      !absl::SimpleAtoi({found->second.data(), found->second.size()}, &milliseconds))
    return absl::ZeroDuration();
  return absl::Milliseconds(milliseconds);
}

void Copy(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
          google::protobuf::RepeatedPtrField<wire::Header>& headers) {
  for (const auto& [name, value] : metadata) {
    if (name.starts_with("grpc-") || name == "content-type") continue;
    wire::Header& header = *headers.Add();
    header.set_name(name.data(), name.size());
    header.set_value(value.data(), value.size());
  }
}

// To the server it is a unary call. But only a stream tells whether it has got onto a connection, before the
// request is handed over.
class SteppedCall {
 public:
  SteppedCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
              const HeaderList& headers, absl::Duration timeout, const GiveUp& give_up)
      : path_("/" + method), give_up_(give_up) {
    context_.set_deadline(In(timeout));
    for (const auto& [name, value] : headers) context_.AddMetadata(name, value);
    stream_ = grpc::GenericStub(channel).PrepareCall(&context_, path_, &queue_);
  }

  GrpcExchange Run(const std::string& request) {
    GrpcExchange exchange;
    stream_->StartCall(this);
    exchange.sent = AwaitStep();
    if (exchange.sent) Write(request);
    const bool answered = exchange.sent && Read(exchange.reply);
    std::string surplus;
    const bool streams = answered && Read(surplus);
    if (streams) context_.TryCancel();
    exchange.status = Finish();
    if (streams) exchange.status = absl::FailedPreconditionError("the method streams its replies");
    if (!answered) exchange.status.Update(absl::InternalError("the server ended the call without a reply"));
    exchange.pushback = PushbackOf(context_);
    Copy(context_.GetServerInitialMetadata(), *exchange.metadata.mutable_headers());
    Copy(context_.GetServerTrailingMetadata(), *exchange.metadata.mutable_trailers());
    return exchange;
  }

 private:
  bool AwaitStep() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_.AsyncNext(&tag, &ok, In(kGiveUpCheck)) == grpc::CompletionQueue::TIMEOUT) {
      if (give_up_()) context_.TryCancel();
    }
    return ok;
  }

  // A failure shows in the call's status.
  void Write(const std::string& request) {
    const grpc::Slice slice(request);
    const grpc::ByteBuffer buffer(&slice, 1);
    stream_->WriteLast(buffer, {}, this);
    AwaitStep();
  }

  bool Read(std::string& reply) {
    grpc::ByteBuffer buffer;
    stream_->Read(&buffer, this);
    if (!AwaitStep()) return false;
    reply = BytesOf(buffer);
    return true;
  }

  absl::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    AwaitStep();
    if (status.ok()) return absl::OkStatus();
    return plain_grpc::WithDetails(
        {static_cast<absl::StatusCode>(status.error_code()), status.error_message()}, status.error_details());
  }

  const std::string path_;
  const GiveUp& give_up_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

}  // namespace

GrpcExchange CallUnary(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
                       const std::string& request, const HeaderList& headers, absl::Duration timeout,
                       const GiveUp& give_up) {
  return SteppedCall(channel, method, headers, timeout, give_up).Run(request);
}

}  // namespace waybill::endpoints
