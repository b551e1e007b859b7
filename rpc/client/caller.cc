#include "rpc/client/caller.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/wire/features.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

Caller::Caller(const ClientOptions& options, std::shared_ptr<Flusher> flusher)
    : max_pending_messages_(options.max_pending_messages),
      max_pending_bytes_(options.max_pending_bytes),
      flusher_(std::move(flusher)),
      direct_(absl::Uniform<uint64_t>(absl::BitGen())),
      callbacks_(flusher_, options.run_inline) {}

template <typename Change>
void Caller::Update(Change change) {
  EndedCalls ended;
  {
    const std::scoped_lock lock(mutex_);
    change(ended);
  }
  changed_.notify_all();
  callbacks_.Post(std::move(ended));
}

void Caller::Start(const Address& to, wire::Rule rule, wire::Message&& message,
                   const std::shared_ptr<CallState>& call) {
  const absl::StatusOr<size_t> under_way = Admit(to, rule, message, call);
  if (under_way.ok() && callbacks_.IsRunningBatchHere()) return flusher_->Defer();
  if (under_way.ok()) return *under_way == 1 ? flusher_->FlushNow() : flusher_->Schedule();
  Update([&](EndedCalls& ended) { call->Finish(wire::With(under_way.status(), wire::DID_NOT_RUN), ended); });
}

absl::StatusOr<size_t> Caller::Admit(const Address& to, wire::Rule rule, wire::Message& message,
                                     const std::shared_ptr<CallState>& call) {
  if (absl::Status valid = to.Check(); !valid.ok()) return valid;
  const Clock::time_point deadline = call->deadline();
  if (!callbacks_.AwaitBacklogBelow(max_pending_messages_, deadline)) {
    return absl::ResourceExhaustedError("too many callbacks wait to be run in this process");
  }
  std::unique_lock lock(mutex_);
  if (absl::Status valid = wire::CheckMessage(message, rule, max_message_bytes_); !valid.ok()) return valid;

  if (rule == wire::DIRECT) {
    absl::Status status = AwaitRoom(lock, deadline, [this] {
      return direct_.size() < max_pending_messages_ && direct_.unsent_bytes() < max_pending_bytes_;
    });
    status.Update(offline_);
    if (call->stream() && !broker_has_streams_)
      status.Update(
          absl::UnimplementedError("the broker runs a release without streaming calls; upgrade it"));
    if (!status.ok()) return status;
    message.set_destination(to.ToString());
    direct_.Push(node_, std::move(message), deadline, call);
    if (call->stream()) streams_->Add(call->id().number(), call->stream(), max_message_bytes_);
    return direct_.size() + queued_.unconfirmed();
  }

  if (message.stores_replies() && !broker_stores_replies_)
    return absl::UnimplementedError("the broker runs a release that stores no replies; upgrade it");
  QueuedCalls::Lane* lane = queued_.LaneTo(to.ToString(), rule);
  if (lane == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("one client sends to at most ", wire::kMaxLanes, " addresses"));
  }
  absl::Status status = AwaitRoom(lock, deadline, [&] {
    return lane->size() < max_pending_messages_ && lane->bytes() < max_pending_bytes_;
  });
  if (!status.ok()) return status;
  queued_.Push(*lane, std::move(message), call);
  return direct_.size() + queued_.unconfirmed();
}

template <typename HasRoom>
absl::Status Caller::AwaitRoom(std::unique_lock<std::mutex>& lock, Clock::time_point deadline,
                               HasRoom has_room) {
  const auto may_go_on = [&] { return !closed_.ok() || has_room(); };
  if (may_go_on() || (!on_io_thread && changed_.wait_until(lock, deadline, may_go_on))) return closed_;
  return absl::ResourceExhaustedError(absl::StrCat("too many calls wait in this process for the broker",
                                                   offline_.ok() ? "" : "; ", offline_.message()));
}

void Caller::Attach(const std::shared_ptr<CallState>& call) {
  Update([&](EndedCalls& ended) {
    absl::Status refusal = closed_;
    // The broker's "unknown id" would be taken for the direct call's own answer.
    if (call->id().stream() == direct_.stream()) {
      refusal.Update(absl::NotFoundError("the id is a direct call's, whose result is not kept"));
    }
    refusal.ok() ? queued_.Attach(call) : call->Finish(refusal, ended);
  });
  flusher_->Schedule();
}

void Caller::Abandon(const std::shared_ptr<CallState>& call, const absl::Status& why) {
  Update([&](EndedCalls& ended) {
    if (call->kind() == CallState::Kind::kDirect) return direct_.Abandon(call->id().number(), why, ended);
    queued_.Abandon(call);
    call->Finish(why, ended);
  });
  flusher_->Schedule();
}

bool Caller::AwaitIdle(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [this] { return queued_.confirmed() && direct_.size() == 0; });
}

bool Caller::is_out_of_lanes() {
  const std::scoped_lock lock(mutex_);
  return queued_.lanes() >= wire::kMaxLanes;
}

void Caller::OnWelcome(const wire::Welcome& welcome) {
  Update([&](EndedCalls& ended) {
    node_ = welcome.node();
    max_message_bytes_ = welcome.max_message_bytes();
    offline_ = absl::OkStatus();
    broker_has_streams_ = wire::HasFeature(welcome, wire::kStreamsFeature);
    broker_stores_replies_ = wire::HasFeature(welcome, wire::kStoredRepliesFeature);
    queued_.OnWelcome(welcome, ended);
  });
}

void Caller::OnLimitsChanged(const wire::Welcome& welcome) {
  const std::scoped_lock lock(mutex_);
  max_message_bytes_ = welcome.max_message_bytes();
  queued_.SetLimits(welcome);
}

void Caller::OnFrame(wire::Frame& frame) {
  streams_->OnParts(*frame.mutable_reply_parts());
  if (frame.receipts().empty() && frame.results().empty()) return;
  Update([&](EndedCalls& ended) {
    for (const wire::Receipt& receipt : frame.receipts()) queued_.OnReceipt(receipt, ended);
    for (wire::Result& result : *frame.mutable_results()) {
      RawResult raw = result.has_error() ? RawResult(wire::Decode(result.error()))
                                         : RawResult(std::move(*result.mutable_payload()));
      const ReplyMetadata metadata =
          result.has_metadata() ? ReplyMetadata(result.release_metadata()) : nullptr;
      if (result.id().stream() == direct_.stream()) {
        direct_.OnResult(result.id().number(), std::move(raw), ended, metadata);
      } else {
        queued_.OnResult(FromWire(result.id()), raw, ended, metadata);
      }
    }
  });
}

void Caller::Fill(wire::OutgoingFrame& frame, size_t& frame_bytes) {
  Update([&](EndedCalls& /*ended*/) {
    // Each kind has a frame's worth of room, so that neither can starve the other.
    size_t direct_bytes = 0;
    direct_.Fill(frame.fields, direct_bytes);
    if (direct_bytes < 2 * wire::kFrameBytes) queued_.Fill(frame, frame_bytes);
    frame_bytes += direct_bytes;
  });
}

bool Caller::Expire(Clock::time_point now) {
  bool any_left = false;
  Update([&](EndedCalls& ended) {
    direct_.Expire(now, ended);
    any_left = direct_.size() > 0;
  });
  return any_left;
}

void Caller::OnDisconnected(const absl::Status& why) {
  Update([&](EndedCalls& ended) {
    offline_ = why;
    direct_.FailAll(why, ended);
  });
}

void Caller::OnClosed(const absl::Status& why) {
  callbacks_.OnClosed();
  Update([&](EndedCalls& ended) {
    closed_ = why;
    direct_.FailAll(why, ended);
    queued_.FailAll(why, ended);
  });
}

}  // namespace waybill::internal
