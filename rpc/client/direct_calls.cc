#include "rpc/client/direct_calls.h"

#include <algorithm>
#include <utility>

#include "rpc/wire/status.h"

namespace waybill::internal {

void DirectCalls::Push(const std::string& node, wire::Message&& message, Clock::time_point deadline,
                       std::shared_ptr<CallState> call) {
  const uint64_t number = ++last_number_;
  call->SetId(MessageId(node, stream_, number));
  message.mutable_id()->set_stream(stream_);
  message.mutable_id()->set_number(number);
  unsent_bytes_ += message.payload().size();
  unsent_.push_back(std::make_unique<wire::Message>(std::move(message)));
  calls_.emplace_hint(calls_.end(), number, Pending{std::move(call), deadline});
  first_deadline_ = std::min(first_deadline_, deadline);
}

void DirectCalls::Abandon(uint64_t number, const absl::Status& why, EndedCalls& ended) {
  if (calls_.contains(number) && number <= last_sent_) abandoned_.push_back(number);
  OnResult(number, WithProgress(number, why), ended);
}

void DirectCalls::Fill(wire::Frame& frame, size_t& frame_bytes) {
  for (const uint64_t number : std::exchange(abandoned_, {})) {
    wire::Id& id = *frame.add_abandons();
    id.set_stream(stream_);
    id.set_number(number);
  }
  if (unsent_.empty()) return;
  const Clock::time_point now = Clock::now();
  for (; !unsent_.empty() && frame_bytes < wire::kFrameBytes; unsent_.pop_front()) {
    wire::Message& message = *unsent_.front();
    unsent_bytes_ -= message.payload().size();
    last_sent_ = message.id().number();
    const auto pending = calls_.find(last_sent_);
    if (pending == calls_.end() || pending->second.deadline <= now) continue;
    message.set_ttl_ms(std::chrono::ceil<std::chrono::milliseconds>(pending->second.deadline - now).count());
    frame_bytes += wire::Weight(message);
    frame.mutable_calls()->AddAllocated(unsent_.front().release());
  }
}

void DirectCalls::OnResult(uint64_t number, RawResult result, EndedCalls& ended,
                           const ReplyMetadata& metadata) {
  const auto pending = calls_.find(number);
  if (pending == calls_.end()) return;
  pending->second.call->Finish(std::move(result), ended, metadata);
  calls_.erase(pending);
}

void DirectCalls::Expire(Clock::time_point now, EndedCalls& ended) {
  if (now < first_deadline_) return;
  first_deadline_ = Clock::time_point::max();
  std::vector<uint64_t> late;
  for (const auto& [number, pending] : calls_) {
    if (pending.deadline <= now) {
      late.push_back(number);
    } else {
      first_deadline_ = std::min(first_deadline_, pending.deadline);
    }
  }
  for (const uint64_t number : late) {
    Abandon(number, absl::DeadlineExceededError("the call has no answer by its deadline"), ended);
  }
}

void DirectCalls::FailAll(const absl::Status& why, EndedCalls& ended) {
  for (const auto& [number, pending] : calls_) pending.call->Finish(WithProgress(number, why), ended);
  calls_.clear();
  unsent_.clear();
  unsent_bytes_ = 0;
  abandoned_.clear();
}

absl::Status DirectCalls::WithProgress(uint64_t number, const absl::Status& why) const {
  return wire::With(why, number > last_sent_ ? wire::DID_NOT_RUN : wire::MAY_HAVE_RUN);
}

}  // namespace waybill::internal
