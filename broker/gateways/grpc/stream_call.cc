#include "broker/gateways/grpc/stream_call.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/gateways/grpc/error_response.h"
#include "broker/gateways/grpc/metadata.h"
#include "rpc/client/gateway_api.h"
#include "rpc/client/gateway_feeds.h"
#include "rpc/wire/status.h"
#include "rpc/wire/stream_window.h"

namespace waybill::plain_grpc {
namespace {

// Replies are written together, up to about this much.
constexpr uint64_t kReplyBatchBytes = uint64_t{64} << 10;

class StreamCall final : public ServerCall {
 public:
  StreamCall(std::shared_ptr<transport::IncomingCall> call, gateway::Gateway& gateway, const Limits& limits,
             std::shared_ptr<CallLimiter::Slot> slot, CallPlan plan)
      : ServerCall(std::move(call)),
        gateway_(gateway),
        limits_(limits),
        slot_(std::move(slot)),
        plan_(std::move(plan)) {}

 private:
  void Start() override {
    if (!plan_.is_direct() && plan_.streaming != Streaming::kServer)
      return Refuse(
          absl::InvalidArgumentError(plan_.method + " streams its requests, so a call of it must be direct"));
    if (plan_.streaming != Streaming::kServer) return Open("");
    SetTimer(limits_.request_time, [this] { Refuse(NoRequestError(limits_.request_time)); });
    Read([this](std::optional<std::string> request) { OnOnlyRequest(std::move(request)); });
  }

  void OnOnlyRequest(std::optional<std::string> request) {
    ClearTimer();
    if (!request)
      return Refuse(absl::InvalidArgumentError(plan_.method + " takes one request, and got none"));
    requests_ended_ = true;
    absl::Status usable = slot_->ReserveRequest(request->size());
    if (usable.ok()) usable = AddKeyAndTenant(*request, plan_);
    usable.ok() ? Open(*std::move(request)) : Refuse(usable);
  }

  void Open(std::string request) {
    absl::StatusOr<gateway::ClientPool::Lease> client = gateway_.LeaseClient(plan_.account, plan_.source);
    if (!client.ok()) return Refuse(client.status());
    client_ = *std::move(client);
    plan_.options.timeout =
        std::min(incoming().TimeLeft(), plan_.options.timeout.value_or(absl::InfiniteDuration()));
    auto on_change = [this, wake = BindToThread([this] { OnChange(); })] {
      if (!is_wake_up_posted_.exchange(true)) wake();
    };
    RawCall call{.method = plan_.method, .payload = std::move(request)};
    stream_ = plan_.is_direct()
                  ? gateway_api::PendingStream::Start(*client_, plan_.to, std::move(call), plan_.streaming,
                                                      plan_.options, std::move(on_change))
                  : OpenStored(std::move(call), std::move(on_change));
    OnChange();
  }

  std::unique_ptr<gateway_api::PendingStream> OpenStored(RawCall call, std::function<void()> on_change) {
    using gateway_api::StoredReplies;
    const StoredReplies::Reading reading{.after = plan_.after, .timeout = *plan_.options.timeout};
    // This thread must not wait for room at a full destination.
    plan_.options.timeout = absl::ZeroDuration();
    std::unique_ptr<StoredReplies> stored =
        plan_.stream ? StoredReplies::Attach(*client_, *plan_.stream, reading, std::move(on_change))
                     : StoredReplies::Start(*client_, plan_.to, std::move(call), plan_.options, reading,
                                            std::move(on_change));
    stored_ = stored.get();
    return stored;
  }

  void OnChange() {
    is_wake_up_posted_ = false;
    RelayRequest();
    RelayReplies();
  }

  // It reads one request ahead, and so sees the end of the requests even while the handler has no room.
  void RelayRequest() {
    if (next_request_ && stream_->writable()) {
      // An error ends the call, and is then its result.
      requests_ended_ = !stream_->Write(*std::exchange(next_request_, std::nullopt)).ok();
    }
    if (requests_ended_ || next_request_ || std::exchange(is_reading_, true)) return;
    Read([this](std::optional<std::string> request) {
      if (!request) return OnRequestsEnded();
      is_reading_ = false;
      next_request_ = std::move(request);
      RelayRequest();
    });
  }

  // A read fails in the same way at the end of the requests and when the call breaks. The handler must not
  // take a broken stream for a complete one. If gRPC itself has refused a request, only the next read shows
  // that the call is broken.
  void OnRequestsEnded() {
    requests_ended_ = true;
    Read([this](const std::optional<std::string>& /*nothing*/) {
      if (!incoming().has_broken_off()) return stream_->CloseWrites();
      Abort(absl::CancelledError("the requests have broken off"));
    });
  }

  void RelayReplies() {
    if (is_writing()) return;
    const bool is_accepted = stored_ != nullptr && stored_->accepted();
    if (is_accepted && !plan_.waits_for_result) return Conclude(std::string());
    std::vector<std::string> replies = TakeReplies();
    if (stored_ != nullptr && !replies.empty() && stored_->source().method != plan_.method)
      return Abort(absl::InvalidArgumentError("waybill-stream names a call of " + stored_->source().method));
    if (!replies.empty() || stream_->headers() != nullptr || is_accepted) SendHeaders();
    if (!replies.empty()) return WriteAll(std::move(replies), [this] { RelayReplies(); });
    if (stream_->done()) Conclude(stream_->result());
  }

  std::vector<std::string> TakeReplies() {
    std::vector<std::string> replies;
    for (uint64_t bytes = 0; bytes < kReplyBatchBytes;) {
      std::optional<std::string> reply = stream_->TryRead();
      if (!reply) break;
      bytes += wire::ItemCost(reply->size());
      replies.push_back(*std::move(reply));
    }
    return replies;
  }

  void SendHeaders() {
    if (std::exchange(has_sent_headers_, true)) return;
    if (const auto from_handler = stream_->headers()) {
      for (const auto& [name, value] : MetadataOf(from_handler->headers())) incoming().AddHeader(name, value);
    }
    incoming().AddHeader(kIdMetadata, stream_->id().ToString());
    incoming().SendHeaders();
  }

  void Conclude(absl::StatusOr<std::string> result) {
    // They may have come together with the end, since the last look.
    if (result.ok() || stream_->headers() != nullptr) SendHeaders();
    transport::IncomingCall::Metadata trailers;
    if (const auto from_handler = stream_->metadata()) trailers = MetadataOf(from_handler->trailers());
    if (!result.ok()) return Finish(ErrorResponse(result.status(), trailers), slot_);
    trailers.emplace(kIdMetadata, stream_->id().ToString());
    transport::IncomingCall::Response response{.trailers = std::move(trailers)};
    if (plan_.streaming == Streaming::kClient) response.reply = *std::move(result);
    Finish(response, slot_);
  }

  void Abort(const absl::Status& why) override {
    if (!stream_) return Finish(RefusalResponse(why), slot_);
    stream_->Cancel(why);
    Finish(ErrorResponse(wire::With(why, stream_->id())), slot_);
  }

  gateway::Gateway& gateway_;
  const Limits& limits_;
  const std::shared_ptr<CallLimiter::Slot> slot_;
  CallPlan plan_;
  std::optional<std::string> next_request_;
  bool is_reading_ = false;
  bool requests_ended_ = false;
  bool has_sent_headers_ = false;
  std::atomic<bool> is_wake_up_posted_ = false;
  // The same as `stream_`, for a persistent call.
  const gateway_api::StoredReplies* stored_ = nullptr;
  gateway::ClientPool::Lease client_;
  // Last, since it uses the two above. Destroying it cancels the call.
  std::unique_ptr<gateway_api::PendingStream> stream_;
};

}  // namespace

std::shared_ptr<ServerCall> NewStreamCall(std::shared_ptr<transport::IncomingCall> incoming,
                                          gateway::Gateway& gateway, const Limits& limits,
                                          std::shared_ptr<CallLimiter::Slot> slot, CallPlan plan) {
  return std::make_shared<StreamCall>(std::move(incoming), gateway, limits, std::move(slot), std::move(plan));
}

}  // namespace waybill::plain_grpc
