#include "rpc/transport/grpc/stream.h"

#include <grpcpp/channel.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/transport/grpc/buffer.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/identity.h"
#include "rpc/wire/limits.h"

namespace waybill::transport {
namespace {

class DialledStream final : public Stream {
 public:
  DialledStream(StreamId id, StreamContext& context, const std::shared_ptr<grpc::Channel>& channel,
                grpc::CompletionQueue& queue)
      : Stream(id, context), call_(grpc::GenericStub(channel).PrepareCall(&client_, kConnectMethod, &queue)) {
    call_->StartCall(Begin(start_operation()));
  }

 private:
  bool accepted() const override { return false; }
  std::string CertifiedName() const override { return CertifiedNameIn(client_.auth_context()); }
  void Read(grpc::ByteBuffer& buffer, void* tag) override { call_->Read(&buffer, tag); }
  void Write(const grpc::ByteBuffer& buffer, void* tag) override { call_->Write(buffer, tag); }
  void Finish(grpc::Status& status, void* tag) override { call_->Finish(&status, tag); }
  void Cancel() override { client_.TryCancel(); }

  grpc::ClientContext client_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

class AcceptedStream final : public Stream {
 public:
  AcceptedStream(StreamId id, StreamContext& context, std::shared_ptr<AcceptedCall> call)
      : Stream(id, context), call_(std::move(call)) {
    static_cast<Tag*>(Begin(start_operation()))->Complete(true);
  }

 private:
  bool accepted() const override { return true; }
  std::string CertifiedName() const override { return CertifiedNameIn(call_->context().auth_context()); }
  void Read(grpc::ByteBuffer& buffer, void* tag) override { call_->stream().Read(&buffer, tag); }
  void Write(const grpc::ByteBuffer& buffer, void* tag) override { call_->stream().Write(buffer, tag); }
  void Finish(grpc::Status& status, void* tag) override { call_->stream().Finish(status, tag); }
  void Cancel() override { call_->context().TryCancel(); }

  const std::shared_ptr<AcceptedCall> call_;
};

}  // namespace

std::unique_ptr<Stream> Stream::Dial(StreamId id, StreamContext& context,
                                     const std::shared_ptr<grpc::Channel>& channel,
                                     grpc::CompletionQueue& queue) {
  return std::make_unique<DialledStream>(id, context, channel, queue);
}

std::unique_ptr<Stream> Stream::Accept(StreamId id, StreamContext& context,
                                       std::shared_ptr<AcceptedCall> call) {
  return std::make_unique<AcceptedStream>(id, context, std::move(call));
}

void* Stream::Begin(Operation& operation) {
  ++operations_;
  return static_cast<Tag*>(&operation);
}

Stream* Stream::Operation::Complete(bool ok) {
  --stream.operations_;
  (stream.*done)(ok);
  if (this != &stream.read_ || stream.closing_) stream.Advance();
  return &stream;
}

void Stream::Send(const wire::Frame& frame, wire::EncodedFields encoded) {
  if (closing_) return;
  writer_.Add(frame, std::move(encoded));
  Advance();
}

void Stream::Close() {
  closing_ = true;
  Advance();
}

void Stream::Abort() {
  writer_ = {};
  Cancel();
  Close();
}

void Stream::Advance() {
  if (!started_ || finishing_) return;
  if (!writing_ && !writer_.empty()) {
    writing_ = true;
    Write(ToBuffer(writer_.Next()), Begin(write_));
  }
  const bool backed_up =
      context_.reading_paused || (accepted() && writer_.bytes() > wire::kMaxUnwrittenBytes);
  if (!reading_ && !closing_ && !backed_up) {
    reading_ = true;
    Read(incoming_, Begin(read_));
  }
  if (closing_ && !writing_) {
    // The dialling end learns how the call ended, so it must not wait for a peer that keeps it open.
    if (!accepted() && (reading_ || error_)) Cancel();
    finishing_ = true;
    Finish(status_, Begin(finish_));
  }
}

void Stream::OnStarted(bool ok) {
  started_ = true;
  if (ok) return;
  writer_ = {};
  closing_ = true;
}

void Stream::OnRead(bool ok) {
  reading_ = false;
  if (!ok) {
    closing_ = true;
  } else if (!closing_) {
    Deliver();
  }
}

// The first frame is a handshake from a peer that is not yet authenticated. Only a node's can be long.
size_t Stream::MaxFrameBytes() const {
  if (has_received_frame_ || !accepted()) return context_.max_frame_bytes;
  const bool may_be_node = !context_.has_tls || CertifiedName().starts_with(wire::NodeIdentity(""));
  return may_be_node ? wire::kFrameSlackBytes : wire::kMaxHelloBytes;
}

// Parsing is done here rather than by gRPC, to which a malformed frame looks like the end of the stream.
void Stream::Deliver() {
  // The size is checked before parsing, which can take a hundred times the bytes.
  const size_t limit = MaxFrameBytes();
  if (incoming_.Length() > std::min(limit, wire::kMaxUnfragmentedBytes)) {
    return Fail(absl::InvalidArgumentError(absl::StrCat(
        "a gRPC message is over the limit of ", std::min(limit, wire::kMaxUnfragmentedBytes), " bytes")));
  }
  wire::Frame frame;
  if (grpc::ProtoBufferReader bytes(&incoming_); !frame.ParseFromZeroCopyStream(&bytes)) {
    return Fail(absl::InvalidArgumentError("malformed frame: it does not parse as waybill.wire.Frame"));
  }
  incoming_.Clear();
  const absl::StatusOr<bool> is_whole = reader_.Add(frame, limit);
  if (!is_whole.ok()) return Fail(is_whole.status());
  if (!*is_whole) return;
  has_received_frame_ = true;
  context_.listener.OnFrame(id_, frame);
}

void Stream::OnWritten(bool ok) {
  writing_ = false;
  if (ok && idle() && !accepted()) context_.listener.OnIdle(id_);
  if (ok) return;
  writer_ = {};
  // The dialling end reads on: the peer's last frame may still be unread, and give the reason.
  if (accepted() || !reading_) closing_ = true;
}

void Stream::Fail(const absl::Status& why) {
  error_ = why;
  status_ = grpc::Status(static_cast<grpc::StatusCode>(why.code()), std::string(why.message()));
  closing_ = true;
}

void Stream::OnFinished(bool /*ok*/) {
  if (reading_) Cancel();
  const absl::Status ended = status_.ok() ? absl::UnavailableError("the connection was closed")
                                          : absl::Status(static_cast<absl::StatusCode>(status_.error_code()),
                                                         status_.error_message());
  context_.listener.OnClosed(id_, error_.value_or(ended));
}

}  // namespace waybill::transport
