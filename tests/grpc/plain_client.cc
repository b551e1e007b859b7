#include "tests/grpc/plain_client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace waybill::grpc_test {
namespace {

Metadata Copy(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  Metadata copy;
  for (const auto& [name, value] : metadata)
    copy.emplace(std::string(name.begin(), name.end()), std::string(value.begin(), value.end()));
  return copy;
}

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Answer& answer) {
  stream << answer.code << ": " << answer.message;
  for (const auto& [name, value] : answer.trailers) stream << " [" << name << ": " << value << "]";
  return stream;
}

std::string ValueOf(const Metadata& metadata, const std::string& name) {
  const auto found = metadata.find(name);
  return found == metadata.end() ? "" : found->second;
}

struct PlainCall::Parts {
  // Waits for the one operation under way.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  bool finished = false;
};

PlainCall::PlainCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
                     const Metadata& metadata, absl::Duration timeout)
    : parts_(std::make_unique<Parts>()) {
  for (const auto& [name, value] : metadata) parts_->context.AddMetadata(name, value);
  parts_->context.set_deadline(std::chrono::system_clock::now() + absl::ToChronoMilliseconds(timeout));
  parts_->context.set_wait_for_ready(true);
  parts_->stream = grpc::GenericStub(channel).PrepareCall(&parts_->context, path, &parts_->queue);
  parts_->stream->StartCall(this);
  parts_->Await();
}

PlainCall::~PlainCall() {
  if (!parts_->finished) parts_->context.TryCancel();
}

void PlainCall::Write(const std::string& message) {
  parts_->stream->Write(ToBuffer(message), this);
  parts_->Await();
}

void PlainCall::WriteLast(const std::string& message) {
  parts_->stream->WriteLast(ToBuffer(message), {}, this);
  parts_->Await();
}

void PlainCall::Close() {
  parts_->stream->WritesDone(this);
  parts_->Await();
}

Metadata PlainCall::Headers() {
  parts_->stream->ReadInitialMetadata(this);
  parts_->Await();
  return Copy(parts_->context.GetServerInitialMetadata());
}

std::optional<std::string> PlainCall::Read() {
  grpc::ByteBuffer buffer;
  parts_->stream->Read(&buffer, this);
  grpc::Slice slice;
  if (!parts_->Await() || !buffer.DumpToSingleSlice(&slice).ok()) return std::nullopt;
  return std::string(slice.begin(), slice.end());
}

Answer PlainCall::Finish() {
  std::optional<std::string> reply = Read();
  grpc::Status status;
  parts_->stream->Finish(&status, this);
  parts_->finished = parts_->Await();
  return {.code = static_cast<absl::StatusCode>(status.error_code()),
          .message = status.error_message(),
          .details = status.error_details(),
          .reply = std::move(reply),
          .headers = Copy(parts_->context.GetServerInitialMetadata()),
          .trailers = Copy(parts_->context.GetServerTrailingMetadata())};
}

PlainClient::PlainClient(const std::string& address, const Tls& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 100);
  // Keeps the flow-control window small, so that a large reply stays in the server until it is read.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  const auto credentials = tls.authority.empty()
                               ? grpc::InsecureChannelCredentials()
                               : grpc::SslCredentials({tls.authority, tls.key, tls.certificate});
  channel_ = grpc::CreateCustomChannel(address, credentials, arguments);
}

std::unique_ptr<PlainCall> PlainClient::Open(const std::string& path, const Metadata& metadata,
                                             absl::Duration timeout) const {
  return std::make_unique<PlainCall>(channel_, path, metadata, timeout);
}

std::unique_ptr<PlainCall> PlainClient::Start(const std::string& path, const std::string& request,
                                              const Metadata& metadata, absl::Duration timeout) const {
  std::unique_ptr<PlainCall> call = Open(path, metadata, timeout);
  call->WriteLast(request);
  return call;
}

Answer PlainClient::Call(const std::string& path, const std::string& request, const Metadata& metadata,
                         absl::Duration timeout) const {
  return Start(path, request, metadata, timeout)->Finish();
}

}  // namespace waybill::grpc_test
