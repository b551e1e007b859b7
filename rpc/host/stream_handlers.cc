#include "rpc/host/stream_handlers.h"

#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/common/stream_pipe.h"
#include "rpc/host/stored_reply_writer.h"
#include "rpc/wire/limits.h"

namespace waybill::internal {
namespace {

const char* KindName(wire::Streaming streaming) {
  if (streaming == wire::UNARY) return "unary";
  if (streaming == wire::SERVER_STREAMING) return "server-streaming";
  return streaming == wire::CLIENT_STREAMING ? "client-streaming" : "two-way streaming";
}

void AddHeaders(const Headers& headers, google::protobuf::RepeatedPtrField<wire::Header>& list) {
  for (const auto& [name, value] : headers) {
    wire::Header& header = *list.Add();
    header.set_name(name);
    header.set_value(value);
  }
}

absl::Status CheckMetadataSize(const wire::ReplyMetadata& metadata) {
  if (metadata.ByteSizeLong() <= wire::kMaxHeaderBytes) return absl::OkStatus();
  return absl::InvalidArgumentError("a stream's headers, and its trailers, may each take at most 16 KiB");
}

class DirectHostedStream final : public HostedStream {
 public:
  DirectHostedStream(Invocation& invocation, std::shared_ptr<StreamPipe> pipe)
      : invocation_(invocation), pipe_(std::move(pipe)) {}

  std::optional<std::string> Read() override { return pipe_->Read(); }

  absl::Status Write(std::string item) override {
    absl::Status written = pipe_->Write(std::move(item));
    if (!written.ok()) Fail(written);
    return written;
  }

  void Fail(const absl::Status& why) override {
    pipe_->AwaitSent();
    pipe_->Abort(why);
  }

  absl::Status status() const override { return pipe_->status(); }

  absl::Status SendHeaders(const Headers& headers) override {
    wire::ReplyMetadata metadata;
    AddHeaders(headers, *metadata.mutable_headers());
    if (absl::Status fits = CheckMetadataSize(metadata); !fits.ok()) return fits;
    return pipe_->SendHeaders(std::move(metadata));
  }

  absl::Status SetTrailers(const Headers& trailers) override {
    auto metadata = std::make_unique<wire::ReplyMetadata>();
    AddHeaders(trailers, *metadata->mutable_trailers());
    if (absl::Status fits = CheckMetadataSize(*metadata); !fits.ok()) return fits;
    const std::scoped_lock lock(mutex_);
    invocation_.SetMetadata(std::move(metadata));
    return absl::OkStatus();
  }

  absl::Status Close() override {
    pipe_->AwaitSent();
    pipe_->End(absl::OkStatus());
    return pipe_->status();
  }

 private:
  // Guards the invocation's metadata.
  std::mutex mutex_;
  Invocation& invocation_;
  const std::shared_ptr<StreamPipe> pipe_;
};

}  // namespace

bool StreamHandlers::CheckKind(Invocation& invocation, const MethodHandler& handler) {
  const auto expected = static_cast<wire::Streaming>(handler.streaming);
  const wire::Message& call = invocation.messages()[0];
  const wire::Streaming called = call.stores_replies() ? wire::SERVER_STREAMING : call.streaming();
  if (called == expected) return true;
  // For a queued call, SKIP would tell the broker that this instance lacks the method.
  const auto verdict = invocation.direct() ? wire::Outcome::SKIP : wire::Outcome::FAIL;
  invocation.Refuse(verdict, absl::UnimplementedError(
                                 absl::StrCat(invocation.method(), " is a ", KindName(expected),
                                              " method, and was called as a ", KindName(called), " one")));
  return false;
}

void StreamHandlers::Start(const std::shared_ptr<Invocation>& invocation, const MethodHandler& handler) {
  std::shared_ptr<StoredReplyWriter> writer;
  if (!invocation->direct()) {
    writer = std::make_shared<StoredReplyWriter>(questions_, invocation->token(), invocation->id(),
                                                 deliveries_.max_message_bytes());
    deliveries_.OnCancel(*invocation, [writer] { writer->OnCancelled(); });
  }
  if (const absl::Status started = StartThread(invocation, handler, writer); !started.ok()) {
    // With this verdict the broker tries another instance.
    return invocation->Refuse(wire::Outcome::UNREACHED, started);
  }
  if (writer && !on_io_thread) writer->AwaitCloseOrStall();
}

absl::Status StreamHandlers::StartThread(const std::shared_ptr<Invocation>& invocation,
                                         const MethodHandler& handler, std::shared_ptr<HostedStream> stream) {
  const std::scoped_lock lock(mutex_);
  if (running_ >= max_streams_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the instance is at its limit of ", max_streams_, " open streams (max_streams)"));
  }
  const auto thread = threads_.emplace(threads_.end());
  try {
    *thread = std::thread([this, invocation, &handler, stream = std::move(stream), thread] {
      InitClientThread("wb-stream");
      Run(*invocation, handler, stream);
      OnThreadEnded(thread);
    });
  } catch (const std::system_error& error) {
    threads_.erase(thread);
    return absl::ResourceExhaustedError(absl::StrCat("cannot start a thread for a stream: ", error.what()));
  }
  ++running_;
  return absl::OkStatus();
}

void StreamHandlers::Run(Invocation& invocation, const MethodHandler& handler,
                         std::shared_ptr<HostedStream> stream) {
  if (!stream) stream = std::make_shared<DirectHostedStream>(invocation, deliveries_.OpenPipe(invocation));
  invocation.Run([&] {
    RawResult result;
    {
      // This comes before the outcome, also after an exception. So a caller that has the outcome finds room
      // for another stream.
      const absl::Cleanup on_return = [&] {
        if (absl::Status closed = stream->Close(); !closed.ok()) result = std::move(closed);
        const std::scoped_lock lock(mutex_);
        --running_;
      };
      if (!invocation.PassInterceptors()) return;
      result = handler.run_stream(invocation, invocation.requests(), *stream);
    }
    invocation.Finish(std::move(result));
  });
}

void StreamHandlers::OnThreadEnded(Threads::iterator thread) {
  std::thread previous;
  {
    const std::scoped_lock lock(mutex_);
    previous = std::exchange(ended_, std::move(*thread));
    threads_.erase(thread);
    thread_ended_.notify_all();
  }
  if (previous.joinable()) previous.join();
}

void StreamHandlers::Join() {
  std::unique_lock lock(mutex_);
  thread_ended_.wait(lock, [this] { return threads_.empty(); });
  std::thread last = std::move(ended_);
  lock.unlock();
  if (last.joinable()) last.join();
}

}  // namespace waybill::internal
