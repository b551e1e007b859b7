#include "rpc/transport/incoming_call.h"

#include <grpc/grpc.h>

#include <utility>
#include <vector>

#include "rpc/transport/grpc/accepted_call.h"
#include "rpc/transport/grpc/buffer.h"
#include "rpc/transport/tls.h"

namespace waybill::transport {
namespace {

// One operation. It owns itself, and keeps its call alive.
class CallOperation final : public Tag {
 public:
  using Callback = std::function<void(bool ok, grpc::ByteBuffer& read)>;

  CallOperation(std::shared_ptr<AcceptedCall> call, Callback then)
      : call_(std::move(call)), then_(std::move(then)) {}

  grpc::ByteBuffer& buffer() { return buffer_; }
  Tag* tag() { return this; }

 private:
  Stream* Complete(bool ok) override {
    if (then_) then_(ok, buffer_);
    Drop();
    return nullptr;
  }
  void Drop() override { delete this; }

  const std::shared_ptr<AcceptedCall> call_;
  const Callback then_;
  grpc::ByteBuffer buffer_;
};

// Writes messages one after the other. It owns itself, and keeps its call alive.
class WriteSequence final : public Tag {
 public:
  WriteSequence(std::shared_ptr<AcceptedCall> call, std::vector<std::string> messages,
                std::function<void(bool)> then)
      : call_(std::move(call)), messages_(std::move(messages)), then_(std::move(then)) {}

  void WriteNext() {
    const grpc::ByteBuffer message = ToBuffer(std::move(messages_[next_++]));
    grpc::WriteOptions options;
    if (next_ < messages_.size()) options.set_buffer_hint();
    call_->stream().Write(message, options, static_cast<Tag*>(this));
  }

 private:
  Stream* Complete(bool ok) override {
    if (ok && next_ < messages_.size()) {
      WriteNext();
    } else {
      then_(ok);
      Drop();
    }
    return nullptr;
  }
  void Drop() override { delete this; }

  const std::shared_ptr<AcceptedCall> call_;
  std::vector<std::string> messages_;
  size_t next_ = 0;
  const std::function<void(bool)> then_;
};

std::optional<std::string> FromBuffer(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return std::nullopt;
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
  return bytes;
}

}  // namespace

IncomingCall::IncomingCall(std::shared_ptr<AcceptedCall> call) : call_(std::move(call)) {}

IncomingCall::~IncomingCall() {
  if (!finished_) call_->context().TryCancel();
}

const std::string& IncomingCall::method() const { return call_->context().method(); }

IncomingCall::Metadata IncomingCall::metadata() const {
  Metadata all;
  for (const auto& [name, value] : call_->context().client_metadata())
    all.emplace(std::string(name.begin(), name.end()), std::string(value.begin(), value.end()));
  return all;
}

std::string IncomingCall::peer() const { return call_->context().peer(); }

absl::Duration IncomingCall::TimeLeft() const {
  const gpr_timespec deadline = call_->context().raw_deadline();
  if (gpr_time_cmp(deadline, gpr_inf_future(deadline.clock_type)) == 0) return absl::InfiniteDuration();
  const gpr_timespec left = gpr_time_sub(deadline, gpr_now(deadline.clock_type));
  return absl::Seconds(left.tv_sec) + absl::Nanoseconds(left.tv_nsec);
}

std::string IncomingCall::certified_name() const { return CertifiedNameIn(call_->context().auth_context()); }

void IncomingCall::Read(std::function<void(std::optional<std::string>)> then) {
  auto* operation = new CallOperation(call_, [then = std::move(then)](bool ok, grpc::ByteBuffer& read) {
    then(ok ? FromBuffer(read) : std::nullopt);
  });
  call_->stream().Read(&operation->buffer(), operation->tag());
}

bool IncomingCall::has_broken_off() const {
  return grpc_call_failed_before_recv_message(call_->context().c_call()) != 0;
}

void IncomingCall::AddHeader(const std::string& name, const std::string& value) {
  call_->context().AddInitialMetadata(name, value);
}

void IncomingCall::SendHeaders() {
  call_->stream().SendInitialMetadata((new CallOperation(call_, nullptr))->tag());
}

void IncomingCall::Write(const std::string& message, std::function<void(bool)> then) {
  auto* operation =
      new CallOperation(call_, [then = std::move(then)](bool ok, grpc::ByteBuffer& /*read*/) { then(ok); });
  call_->stream().Write(ToBuffer(message), operation->tag());
}

void IncomingCall::WriteAll(std::vector<std::string> messages, std::function<void(bool)> then) {
  (new WriteSequence(call_, std::move(messages), std::move(then)))->WriteNext();
}

void IncomingCall::Finish(const Response& response, std::function<void()> then) {
  finished_ = true;
  for (const auto& [name, value] : response.trailers) call_->context().AddTrailingMetadata(name, value);
  const grpc::Status status(static_cast<grpc::StatusCode>(response.code), response.message, response.details);
  auto* operation =
      new CallOperation(call_, [then = std::move(then)](bool /*ok*/, grpc::ByteBuffer& /*read*/) {
        if (then) then();
      });
  if (!status.ok() || !response.reply) return call_->stream().Finish(status, operation->tag());
  call_->stream().WriteAndFinish(ToBuffer(*response.reply), {}, status, operation->tag());
}

void IncomingCall::OnCancelled(std::function<void()> callback) { call_->OnCancelled(std::move(callback)); }

}  // namespace waybill::transport
