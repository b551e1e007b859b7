#include "rpc/client/queued_calls.h"

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

QueuedCalls::Lane* QueuedCalls::LaneTo(const std::string& destination, wire::Rule rule) {
  auto& by_destination = rule == wire::PERSISTENT ? persistent_ : transient_;
  if (const auto found = by_destination.find(destination); found != by_destination.end())
    return &found->second;
  if (lanes() >= wire::kMaxLanes) return nullptr;
  const auto id = absl::Uniform<uint64_t>(random_);
  Lane& lane = by_destination.try_emplace(destination, id, destination, rule).first->second;
  return lanes_[id] = &lane;
}

// A broker that has lost the session may also have forgotten whose ids these are, and given them to another
// application. The lane must be empty, or new messages could overtake older ones.
void QueuedCalls::RenewIfStale(Lane& lane) {
  if (lane.size() > 0 || lanes() >= wire::kMaxLanes || stale_.erase(lane.id()) == 0) return;
  lanes_.erase(lane.id());
  lane.Renew(absl::Uniform<uint64_t>(random_));
  lanes_[lane.id()] = &lane;
  ++replaced_lanes_;
}

void QueuedCalls::Push(Lane& lane, wire::Message&& message, std::shared_ptr<CallState> call) {
  if (!stale_.empty()) RenewIfStale(lane);
  call->SetId(MessageId(node_, lane.id(), lane.next_sequence()));
  if (!lane.has_unsent()) unsent_.insert(lane.id());
  lane.Push(std::move(message), std::move(call));
  ++unconfirmed_;
}

void QueuedCalls::Attach(std::shared_ptr<CallState> call) {
  const MessageId id = call->id();
  unsent_awaits_[id] = true;
  awaited_.emplace(id, std::move(call));
}

void QueuedCalls::Abandon(const std::shared_ptr<CallState>& call) {
  const MessageId id = call->id();
  const auto [first, last] = awaited_.equal_range(id);
  const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second == call; });
  if (found == last) return;
  awaited_.erase(found);
  if (!awaited_.contains(id)) unsent_awaits_[id] = false;
}

void QueuedCalls::OnWelcome(const wire::Welcome& welcome, EndedCalls& ended) {
  const bool is_first = node_.empty();
  const bool same_session = std::exchange(session_, welcome.session()) == welcome.session();
  if (!same_session) replaced_lanes_ = 0;
  const bool same_boot = std::exchange(boot_, welcome.boot()) == welcome.boot();
  node_ = welcome.node();
  SetLimits(welcome);
  unsent_.clear();
  for (const auto& [id, lane] : lanes_) {
    lane->Rewind();
    if (!same_session && !is_first) stale_.insert(id);
    if (!same_session || (lane->rule() == wire::TRANSIENT && !same_boot)) {
      DropDoubtful(*lane, absl::UnavailableError("the broker restarted and no longer knows the message"),
                   ended);
    }
    if (lane->has_unsent()) unsent_.insert(id);
  }
  unsent_awaits_.clear();
  for (const auto& [id, call] : awaited_) unsent_awaits_[id] = true;
}

void QueuedCalls::SetLimits(const wire::Welcome& welcome) {
  credit_ = {welcome.lane_messages(), welcome.lane_bytes(), welcome.max_message_bytes()};
}

void QueuedCalls::DropDoubtful(Lane& lane, const absl::Status& why, EndedCalls& ended) {
  lane.DropDoubtful([&](const std::shared_ptr<CallState>& call) {
    --unconfirmed_;
    call->Finish(absl::Status(why.code(), absl::StrCat("outcome unknown: ", why.message())), ended);
  });
}

void QueuedCalls::Fill(wire::OutgoingFrame& frame, size_t& frame_bytes) {
  constexpr size_t kIdBytes = 128;
  for (; !unsent_awaits_.empty() && frame_bytes < wire::kFrameBytes; frame_bytes += kIdBytes) {
    const auto entry = unsent_awaits_.extract(unsent_awaits_.begin());
    *(entry.mapped() ? frame.fields.add_awaits() : frame.fields.add_abandons()) = ToWire(entry.key());
  }
  // Lanes take turns, so that one with large messages cannot fill every frame.
  for (size_t turns = unsent_.size(); turns > 0 && frame_bytes < wire::kFrameBytes; --turns) {
    auto next = unsent_.upper_bound(last_filled_);
    if (next == unsent_.end()) next = unsent_.begin();
    last_filled_ = *next;
    Lane& lane = *lanes_[last_filled_];
    lane.Fill(frame, credit_, frame_bytes);
    if (!lane.has_unsent()) unsent_.erase(next);
  }
}

void QueuedCalls::OnReceipt(const wire::Receipt& receipt, EndedCalls& ended) {
  const auto lane = lanes_.find(receipt.lane());
  if (lane == lanes_.end()) return;
  lane->second->Confirm(receipt,
                        [&](const std::shared_ptr<CallState>& call, const wire::Exception* exception) {
                          --unconfirmed_;
                          if (!receipt.warning().empty()) call->SetWarning(receipt.warning());
                          ApplyReceipt(call, exception, ended);
                        });
}

void QueuedCalls::ApplyReceipt(const std::shared_ptr<CallState>& call, const wire::Exception* exception,
                               EndedCalls& ended) {
  if (exception != nullptr) {
    if (exception->has_refusal()) return call->Finish(wire::Decode(exception->refusal()), ended);
    if (exception->has_original()) call->SetId(FromWire(exception->original()));
    call->SetSubscribers(static_cast<int>(exception->subscribers()));
  }
  if (call->kind() == CallState::Kind::kOneWay) return call->Finish(std::string(), ended);
  if (call->done()) return;
  call->Accept();
  // An earlier call with this id may have withdrawn the await while the repeat was on its way.
  if (exception != nullptr) unsent_awaits_[call->id()] = true;
  awaited_.emplace_hint(awaited_.end(), call->id(), call);
}

void QueuedCalls::OnResult(const MessageId& id, const RawResult& result, EndedCalls& ended,
                           const ReplyMetadata& metadata) {
  const auto [first, last] = awaited_.equal_range(id);
  for (auto entry = first; entry != last; ++entry) entry->second->Finish(result, ended, metadata);
  awaited_.erase(first, last);
}

void QueuedCalls::FailAll(const absl::Status& why, EndedCalls& ended) {
  for (const auto& [id, lane] : lanes_) {
    DropDoubtful(*lane, why, ended);
    lane->DropAll([&](const auto& call) { call->Finish(wire::With(why, wire::DID_NOT_RUN), ended); });
  }
  for (const auto& [id, call] : std::exchange(awaited_, {})) call->Finish(why, ended);
  unsent_.clear();
  unsent_awaits_.clear();
  unconfirmed_ = 0;
}

}  // namespace waybill::internal
