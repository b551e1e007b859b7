#include "broker/gateways/endpoints/grpc_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/completion_thread.h"
#include "broker/gateways/endpoints/grpc_context.h"
#include "broker/gateways/endpoints/grpc_stream.h"
#include "rpc/transport/grpc/buffer.h"

namespace waybill::endpoints {
namespace {

// To the server this is a unary call. It uses a stream because only a stream reports whether it has got onto
// a connection before the request is written. It has one operation under way at a time.
class UnaryCall final : public RunningCall {
 public:
  UnaryCall(GrpcRequest request, grpc::CompletionQueue& queue)
      : path_("/" + request.method), request_(transport::ToBuffer(std::move(request.body))) {
    PrepareContext(request, context_);
    stream_ = grpc::GenericStub(request.channel).PrepareCall(&context_, path_, &queue);
  }

  void Start() override { stream_->StartCall(&operation_); }
  void TryCancel() override { context_.TryCancel(); }

  bool Advance(const Operation& /*completed*/, bool ok) override {
    switch (step_) {
      case Step::kStart:
        sent_ = ok;
        ok ? Write() : Finish();
        return true;
      case Step::kWrite:
        // A failed write shows in the call's status.
        Read();
        return true;
      case Step::kRead:
        if (ok && ++replies_ > 1) TryCancel();
        ok&& replies_ == 1 ? Read() : Finish();
        return true;
      case Step::kFinish:
        break;
    }
    return false;
  }

  GrpcResult Result() override {
    GrpcResult result = ResultOfCall(context_, status_);
    result.sent = sent_;
    result.status = CheckOneReply(result.status, replies_);
    result.reply = BytesOf(reply_);
    return result;
  }

 private:
  enum class Step { kStart, kWrite, kRead, kFinish };

  void Write() {
    step_ = Step::kWrite;
    stream_->WriteLast(request_, {}, &operation_);
  }

  void Read() {
    step_ = Step::kRead;
    stream_->Read(replies_ == 0 ? &reply_ : &second_reply_, &operation_);
  }

  void Finish() {
    step_ = Step::kFinish;
    stream_->Finish(&status_, &operation_);
  }

  const std::string path_;
  const grpc::ByteBuffer request_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Operation operation_{*this};
  Step step_ = Step::kStart;
  bool sent_ = false;
  int replies_ = 0;
  grpc::ByteBuffer reply_;
  grpc::ByteBuffer second_reply_;
  grpc::Status status_;
};

}  // namespace

GrpcCallRunner::GrpcCallRunner(EventLoop& loop) : loop_(loop) {}
GrpcCallRunner::~GrpcCallRunner() = default;

Cancel GrpcCallRunner::Start(GrpcRequest request, Callback done) {
  try {
    if (!thread_) thread_ = std::make_unique<CompletionThread>(loop_);
  } catch (const std::system_error& error) {
    const absl::Status why = absl::UnavailableError(absl::StrCat("cannot start a thread: ", error.what()));
    loop_.Post([done = std::move(done), why] { done({.status = why}); });
    return [] {};
  }
  if (request.stream)
    return thread_->Start(NewStreamingCall(std::move(request), thread_->queue(), loop_), std::move(done));
  return thread_->Start(std::make_shared<UnaryCall>(std::move(request), thread_->queue()), std::move(done));
}

}  // namespace waybill::endpoints
