#include "broker/gateways/endpoints/grpc_stream.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/grpc_context.h"
#include "rpc/transport/grpc/buffer.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/stream_window.h"

namespace waybill::endpoints {
namespace {

// gRPC reports empty headers also for a call that ends without any. They wait this long for such an end,
// since a client's retry policy applies only to a call that has had no headers.
constexpr std::chrono::milliseconds kEmptyHeadersDelay{20};

// Gathers what goes to the caller, so that all that comes while the loop is busy takes one frame.
// Thread-safe.
class PartOutbox : public std::enable_shared_from_this<PartOutbox> {
 public:
  PartOutbox(EventLoop& loop, std::function<void(wire::StreamPart)> send)
      : loop_(loop), send_(std::move(send)) {}

  template <typename Change>
  void Update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    if (!waiting_) {
      waiting_.emplace();
      loop_.Post([self = shared_from_this()] { self->send_(self->Take()); });
    }
    change(*waiting_);
  }

 private:
  wire::StreamPart Take() {
    const std::scoped_lock lock(mutex_);
    return *std::exchange(waiting_, std::nullopt);
  }

  EventLoop& loop_;
  const std::function<void(wire::StreamPart)> send_;
  std::mutex mutex_;
  std::optional<wire::StreamPart> waiting_;
};

// The completion thread and the loop both start operations, under `mutex_`.
class StreamingCall final : public RunningCall {
 public:
  StreamingCall(GrpcRequest request, grpc::CompletionQueue& queue, EventLoop& loop)
      : path_("/" + request.method),
        streaming_(request.stream->streaming),
        max_reply_bytes_(request.max_reply_bytes),
        queue_(queue),
        outbox_(std::make_shared<PartOutbox>(loop, request.stream->to_caller)),
        has_last_request_(!wire::StreamsRequests(streaming_)) {
    if (has_last_request_) requests_.push_back(std::move(request.body));
    PrepareContext(request, context_);
    stream_ = grpc::GenericStub(request.channel).PrepareCall(&context_, path_, &queue);
  }

  void Start() override {
    const std::scoped_lock lock(mutex_);
    stream_->StartCall(Begin(start_));
  }

  void TryCancel() override {
    const std::scoped_lock lock(mutex_);
    Abort(absl::CancelledError("the call was cancelled"));
    StartOperations();
  }

  void OnCallerPart(wire::StreamPart part) {
    const std::scoped_lock lock(mutex_);
    if (!replies_window_.Grant(part.credit())) Abort(absl::InternalError("the caller gave too much credit"));
    for (std::string& item : *part.mutable_items()) requests_.push_back(std::move(item));
    has_last_request_ |= part.last();
    StartOperations();
  }

  bool Advance(const Operation& completed, bool ok) override {
    const std::scoped_lock lock(mutex_);
    --operations_;
    if (&completed == &start_) OnStarted(ok);
    if (&completed == &headers_) OnHeaders(ok);
    if (&completed == &headers_delay_ && ok && !reads_ended_) SendHeaders();
    if (&completed == &write_) OnWritten(ok);
    if (&completed == &read_) OnRead(ok);
    StartOperations();
    return !is_finishing_ || operations_ > 0;
  }

  GrpcResult Result() override {
    const std::scoped_lock lock(mutex_);
    GrpcResult result = ResultOfCall(context_, status_);
    result.sent = sent_.value_or(false);
    if (!abort_reason_.ok()) result.status = abort_reason_;
    if (!wire::StreamsReplies(streaming_)) result.status = CheckOneReply(result.status, replies_);
    if (has_sent_headers_) result.metadata.clear_headers();
    result.reply = std::move(only_reply_);
    return result;
  }

 private:
  Operation* Begin(Operation& operation) {
    ++operations_;
    return &operation;
  }

  void Abort(const absl::Status& why) {
    if (is_finishing_) return;
    abort_reason_.Update(why);
    reads_ended_ = writes_ended_ = true;
    context_.TryCancel();
  }

  // No part leaves before this, so that the broker can still try another instance.
  void OnStarted(bool ok) {
    sent_ = ok;
    if (!ok) reads_ended_ = writes_ended_ = true;
    if (reads_ended_) return;
    is_reading_ = true;
    stream_->ReadInitialMetadata(Begin(headers_));
    if (wire::StreamsRequests(streaming_)) SendCredit();
  }

  void OnHeaders(bool ok) {
    is_reading_ = false;
    if (!ok) return;
    if (!ServerHeadersOf(context_).headers().empty()) return SendHeaders();
    headers_alarm_.Set(&queue_, std::chrono::system_clock::now() + kEmptyHeadersDelay, Begin(headers_delay_));
  }

  void SendHeaders() {
    if (std::exchange(has_sent_headers_, true)) return;
    wire::ReplyMetadata metadata = ServerHeadersOf(context_);
    if (metadata.ByteSizeLong() > wire::kMaxHeaderBytes) metadata.Clear();
    outbox_->Update([&](wire::StreamPart& part) { *part.mutable_metadata() = std::move(metadata); });
  }

  void SendCredit() {
    outbox_->Update(
        [this](wire::StreamPart& part) { part.set_credit(part.credit() + requests_window_.TakeCredit()); });
  }

  // A failed write shows in the call's status.
  void OnWritten(bool ok) {
    is_writing_ = false;
    writes_ended_ |= !ok;
    if (writes_ended_ || has_last_request_) return;
    requests_window_.OnRead(written_bytes_);
    if (requests_window_.is_due()) SendCredit();
  }

  void OnRead(bool ok) {
    is_reading_ = false;
    reads_ended_ |= !ok;
    if (reads_ended_) return;
    std::string reply = BytesOf(reply_buffer_);
    reply_buffer_.Clear();
    if (!wire::StreamsReplies(streaming_)) {
      only_reply_ = std::move(reply);
      if (++replies_ > 1) Abort(absl::CancelledError());
      return;
    }
    if (reply.size() > max_reply_bytes_) {
      return Abort(absl::ResourceExhaustedError(
          absl::StrCat("a reply of the endpoint is over the limit of ", max_reply_bytes_, " bytes")));
    }
    SendHeaders();
    replies_window_.Spend(reply.size());
    outbox_->Update([&](wire::StreamPart& part) { part.add_items(std::move(reply)); });
  }

  void StartOperations() {
    if (!sent_.has_value() || is_finishing_) return;
    if (!is_writing_ && !writes_ended_ && !reads_ended_) WriteNext();
    if (is_reading_) return;
    if (reads_ended_) {
      is_finishing_ = true;
      headers_alarm_.Cancel();
      stream_->Finish(&status_, Begin(finish_));
    } else if (replies_window_.is_open()) {
      is_reading_ = true;
      stream_->Read(&reply_buffer_, Begin(read_));
    }
  }

  void WriteNext() {
    if (requests_.empty() && !has_last_request_) return;
    is_writing_ = true;
    writes_ended_ = has_last_request_ && requests_.size() <= 1;
    if (requests_.empty()) return stream_->WritesDone(Begin(write_));
    written_bytes_ = requests_.front().size();
    const grpc::ByteBuffer request = transport::ToBuffer(std::move(requests_.front()));
    requests_.pop_front();
    grpc::WriteOptions options;
    if (writes_ended_) return stream_->WriteLast(request, options, Begin(write_));
    if (!requests_.empty()) options.set_buffer_hint();
    stream_->Write(request, options, Begin(write_));
  }

  const std::string path_;
  const wire::Streaming streaming_;
  const size_t max_reply_bytes_;
  grpc::CompletionQueue& queue_;
  const std::shared_ptr<PartOutbox> outbox_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Operation start_{*this}, headers_{*this}, headers_delay_{*this}, write_{*this}, read_{*this},
      finish_{*this};

  std::mutex mutex_;
  int operations_ = 0;
  // Whether the call has got onto a connection. Empty until that is known.
  std::optional<bool> sent_;
  bool is_finishing_ = false;
  absl::Status abort_reason_;
  grpc::Status status_;

  std::deque<std::string> requests_;
  bool has_last_request_;
  bool is_writing_ = false;
  bool writes_ended_ = false;
  size_t written_bytes_ = 0;
  wire::ReceiveWindow requests_window_ = wire::ReceiveWindow::ForRequests();

  grpc::Alarm headers_alarm_;
  bool has_sent_headers_ = false;
  bool is_reading_ = false;
  bool reads_ended_ = false;
  grpc::ByteBuffer reply_buffer_;
  wire::SendWindow replies_window_ = wire::SendWindow::ForReplies();
  // For a method that does not stream its replies.
  int replies_ = 0;
  std::string only_reply_;
};

}  // namespace

std::shared_ptr<RunningCall> NewStreamingCall(GrpcRequest request, grpc::CompletionQueue& queue,
                                              EventLoop& loop) {
  const std::shared_ptr<StreamLink> link = request.stream;
  const auto call = std::make_shared<StreamingCall>(std::move(request), queue, loop);
  link->to_server = [weak = std::weak_ptr(call)](wire::StreamPart part) {
    if (const std::shared_ptr<StreamingCall> running = weak.lock()) running->OnCallerPart(std::move(part));
  };
  return call;
}

}  // namespace waybill::endpoints
