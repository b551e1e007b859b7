#include "rpc/client/direct_stream.h"

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "rpc/client/call_state.h"
#include "rpc/client/connection.h"
#include "rpc/client/gateway_api.h"
#include "rpc/common/client_thread.h"
#include "rpc/common/stream_pipe.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

// A direct call and its pipe. Destroying it cancels the call.
class StreamingCall {
 public:
  StreamingCall(const Client& client, const Address& to, RawCall call, Streaming streaming,
                const CallOptions& options, std::function<void()> on_change)
      : pipe_(std::make_shared<StreamPipe>(StreamPipe::Side::kCaller, static_cast<wire::Streaming>(streaming),
                                           std::move(on_change))) {
    call.wants_result = true;
    call.delivery = Delivery::kDirect;
    state_ = Connection::Of(client).Start(to, std::move(call), options, /*await=*/true, pipe_);
    // A call that an interceptor refuses has not met its pipe.
    if (state_->done()) pipe_->End(state_->AwaitResult(absl::ZeroDuration()).status());
  }
  explicit StreamingCall(const absl::Status& refusal)
      : pipe_(std::make_shared<StreamPipe>(StreamPipe::Side::kCaller, wire::TWO_WAY_STREAMING)),
        state_(CallState::Refused(refusal)) {
    pipe_->End(state_->AwaitResult(absl::ZeroDuration()).status());
  }
  StreamingCall(const StreamingCall&) = delete;
  StreamingCall& operator=(const StreamingCall&) = delete;
  ~StreamingCall() {
    pipe_->StopNotifying();
    Cancel(absl::CancelledError("the caller dropped the stream"));
  }

  StreamPipe& pipe() const { return *pipe_; }
  const CallState& state() const { return *state_; }

  absl::Status Write(std::string item) const {
    absl::Status written = pipe_->Write(std::move(item));
    // Otherwise the handler could take the other items for all.
    if (!written.ok() && !state_->done()) Fail(written);
    return written;
  }

  void Fail(const absl::Status& why) const {
    if (!state_->done()) {
      if (const auto connection = state_->connection()) connection->caller().Abandon(state_, why);
    }
    pipe_->Abort(wire::With(wire::With(why, wire::MAY_HAVE_RUN), state_->id()));
  }

  void Cancel(const absl::Status& why) const {
    if (!pipe_->done()) Fail(why);
  }

  // For a pipe that is done.
  RawResult Result() const {
    if (absl::Status status = pipe_->status(); !status.ok()) return status;
    return state_->AwaitResult(absl::ZeroDuration());
  }

 private:
  const std::shared_ptr<StreamPipe> pipe_;
  std::shared_ptr<CallState> state_;
};

// Of several values for one name, it keeps the first.
Headers HeadersOf(const google::protobuf::RepeatedPtrField<wire::Header>& list) {
  Headers headers;
  for (const wire::Header& header : list) headers.emplace(header.name(), header.value());
  return headers;
}

class BlockingStream final : public CallerStream {
 public:
  BlockingStream(const Client& client, const Address& to, RawCall call, Streaming streaming,
                 const CallOptions& options)
      : client_(client), call_(client, to, std::move(call), streaming, options, {}) {}
  explicit BlockingStream(const absl::Status& refusal) : call_(refusal) {}

  MessageId id() const override { return call_.state().id(); }
  uint64_t position() const override { return call_.pipe().items_read(); }

  std::optional<std::string> Read() override {
    CancelOnIoThread();
    return call_.pipe().Read();
  }
  absl::Status Write(std::string item) override {
    CancelOnIoThread();
    return call_.Write(std::move(item));
  }
  void CloseWrites() override { call_.pipe().CloseWrites(); }
  void Fail(const absl::Status& why) override { call_.Fail(why); }
  void Cancel() override { call_.Cancel(absl::CancelledError("the caller cancelled the call")); }
  RawResult Result() override { return call_.Result(); }

  Headers AwaitHeaders() override {
    CancelOnIoThread();
    call_.pipe().AwaitHeaders();
    ReplyMetadata metadata = call_.pipe().headers();
    if (!metadata) metadata = call_.state().metadata();
    return metadata ? HeadersOf(metadata->headers()) : Headers();
  }
  Headers trailers() const override {
    const ReplyMetadata metadata = call_.state().metadata();
    return metadata ? HeadersOf(metadata->trailers()) : Headers();
  }

 private:
  // A wait there would never end.
  void CancelOnIoThread() const {
    if (on_io_thread) call_.Cancel(WaitOnIoThreadError());
  }

  const std::optional<Client> client_;
  const StreamingCall call_;
};

class PolledStream final : public gateway_api::PendingStream {
 public:
  PolledStream(const Client& client, const Address& to, RawCall call, Streaming streaming,
               const CallOptions& options, std::function<void()> on_change)
      : call_(client, to, std::move(call), streaming, options, std::move(on_change)) {}

  MessageId id() const override { return call_.state().id(); }

  bool writable() const override { return call_.pipe().writable(); }
  absl::Status Write(std::string request) override {
    if (!writable() && !call_.state().done())
      call_.Fail(absl::InternalError("a gateway wrote to a stream that had no room"));
    return call_.Write(std::move(request));
  }
  void CloseWrites() override { call_.pipe().CloseWrites(); }

  ReplyMetadata headers() const override { return call_.pipe().headers(); }
  std::optional<std::string> TryRead() override { return call_.pipe().TryRead(); }

  bool done() const override { return call_.pipe().done(); }
  RawResult result() const override { return call_.Result(); }
  ReplyMetadata metadata() const override { return call_.state().metadata(); }
  void Cancel(const absl::Status& why) override { call_.Cancel(why); }

 private:
  const StreamingCall call_;
};

}  // namespace

std::shared_ptr<CallerStream> OpenDirectStream(const Client& client, const Address& to, RawCall call,
                                               Streaming streaming, const CallOptions& options) {
  return std::make_shared<BlockingStream>(client, to, std::move(call), streaming, options);
}

std::shared_ptr<CallerStream> RefusedStream(const absl::Status& why) {
  return std::make_shared<BlockingStream>(why);
}

}  // namespace waybill::internal

namespace waybill::gateway_api {

std::unique_ptr<PendingStream> PendingStream::Start(const Client& client, const Address& to, RawCall call,
                                                    Streaming streaming, const CallOptions& options,
                                                    std::function<void()> on_change) {
  return std::make_unique<internal::PolledStream>(client, to, std::move(call), streaming, options,
                                                  std::move(on_change));
}

}  // namespace waybill::gateway_api
