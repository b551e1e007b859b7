#include "broker/gateways/endpoints/grpc_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/transport/grpc/buffer.h"

namespace waybill::endpoints {
namespace {

gpr_timespec DeadlineAfter(absl::Duration span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_micros(absl::ToInt64Microseconds(span), GPR_TIMESPAN));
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

void CopyMetadata(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                  google::protobuf::RepeatedPtrField<wire::Header>& headers) {
  for (const auto& [name, value] : metadata) {
    if (name.starts_with("grpc-") || name == "content-type") continue;
    wire::Header& header = *headers.Add();
    header.set_name(name.data(), name.size());
    header.set_value(value.data(), value.size());
  }
}

// To the server this is a unary call. It uses a stream because only a stream reports whether it has got onto
// a connection before the request is written. It has one operation under way at a time, with `this` as the
// completion queue's tag.
class UnaryCall {
 public:
  UnaryCall(GrpcRequest request, grpc::CompletionQueue& queue)
      : path_("/" + request.method), request_(transport::ToBuffer(std::move(request.body))) {
    context_.set_deadline(DeadlineAfter(request.timeout));
    for (const auto& [name, value] : request.headers) context_.AddMetadata(name, value);
    stream_ = grpc::GenericStub(request.channel).PrepareCall(&context_, path_, &queue);
  }

  void Start() { stream_->StartCall(this); }
  // Thread-safe.
  void TryCancel() { context_.TryCancel(); }

  // Takes the result of the last operation and starts the next. False once the call has ended.
  bool Advance(bool ok) {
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

  GrpcResult Result() const {
    GrpcResult result{.sent = sent_, .status = Status(), .reply = BytesOf(reply_)};
    const auto& trailers = context_.GetServerTrailingMetadata();
    if (const auto found = trailers.find("grpc-retry-pushback-ms"); found != trailers.end())
      result.pushback.emplace(found->second.data(), found->second.size());
    CopyMetadata(context_.GetServerInitialMetadata(), *result.metadata.mutable_headers());
    CopyMetadata(trailers, *result.metadata.mutable_trailers());
    return result;
  }

 private:
  enum class Step { kStart, kWrite, kRead, kFinish };

  void Write() {
    step_ = Step::kWrite;
    stream_->WriteLast(request_, {}, this);
  }

  void Read() {
    step_ = Step::kRead;
    stream_->Read(replies_ == 0 ? &reply_ : &second_reply_, this);
  }

  void Finish() {
    step_ = Step::kFinish;
    stream_->Finish(&status_, this);
  }

  absl::Status Status() const {
    if (replies_ > 1) return absl::FailedPreconditionError("the method streams its replies");
    if (status_.ok())
      return replies_ == 1 ? absl::OkStatus()
                           : absl::InternalError("the server ended the call without a reply");
    return plain_grpc::WithDetails(
        {static_cast<absl::StatusCode>(status_.error_code()), status_.error_message()},
        status_.error_details());
  }

  const std::string path_;
  const grpc::ByteBuffer request_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Step step_ = Step::kStart;
  bool sent_ = false;
  int replies_ = 0;
  grpc::ByteBuffer reply_;
  grpc::ByteBuffer second_reply_;
  grpc::Status status_;
};

}  // namespace

class GrpcCallRunner::CompletionThread {
 public:
  explicit CompletionThread(EventLoop& loop) : loop_(loop) {}

  // No operation may start on a queue that is shut down, so the calls must end first.
  ~CompletionThread() {
    std::unique_lock lock(mutex_);
    for (const auto& [tag, running] : running_) running.call->TryCancel();
    call_ended_.wait(lock, [this] { return running_.empty(); });
    lock.unlock();
    queue_.Shutdown();
    thread_.join();
  }

  Cancel Start(GrpcRequest request, Callback done) {
    const auto call = std::make_shared<UnaryCall>(std::move(request), queue_);
    {
      const std::scoped_lock lock(mutex_);
      running_[call.get()] = {call, std::move(done)};
    }
    call->Start();
    return [weak = std::weak_ptr(call)] {
      if (const std::shared_ptr<UnaryCall> running = weak.lock()) running->TryCancel();
    };
  }

 private:
  struct Running {
    std::shared_ptr<UnaryCall> call;
    Callback done;
  };

  void Run() {
    pthread_setname_np(pthread_self(), "wb-grpc-calls");
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      auto* call = static_cast<UnaryCall*>(tag);
      if (!call->Advance(ok)) Complete(*call);
    }
  }

  void Complete(UnaryCall& call) {
    GrpcResult result = call.Result();
    const std::scoped_lock lock(mutex_);
    loop_.Post([done = std::move(running_.extract(&call).mapped().done),
                result = std::move(result)]() mutable { done(std::move(result)); });
    call_ended_.notify_one();
  }

  EventLoop& loop_;
  grpc::CompletionQueue queue_;
  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::map<UnaryCall*, Running> running_;
  std::thread thread_{[this] { Run(); }};
};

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
  return thread_->Start(std::move(request), std::move(done));
}

}  // namespace waybill::endpoints
