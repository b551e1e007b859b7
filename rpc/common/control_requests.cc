#include "rpc/common/control_requests.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

// A `string` field with invalid UTF-8 encodes, but its frame would not parse and so end the connection.
absl::Status CheckText(const wire::Question& question) {
  if (wire::Question().ParseFromString(question.SerializeAsString())) return absl::OkStatus();
  return wire::With(absl::InvalidArgumentError("a name in the request is not valid UTF-8"),
                    wire::DID_NOT_RUN);
}

}  // namespace

absl::StatusOr<admin::Response> ControlRequests::Ask(wire::Question question, absl::Duration timeout) {
  if (on_io_thread) return wire::With(WaitOnIoThreadError(), wire::DID_NOT_RUN);
  if (absl::Status valid = CheckText(question); !valid.ok()) return valid;
  std::unique_lock lock(mutex_);
  const uint64_t number = ++last_number_;
  question.set_number(number);
  Pending& pending = pending_[number];
  pending.question = std::move(question);
  flusher_->Schedule();
  answered_.wait_until(lock, DeadlineIn(timeout), [&] { return pending.answer || !closed_.ok(); });
  Pending ended = std::move(pending_.extract(number).mapped());
  if (ended.answer) return *std::move(ended.answer);
  absl::Status why = closed_;
  why.Update(absl::DeadlineExceededError(
      absl::StrCat("no answer from the broker in ", absl::FormatDuration(timeout))));
  return wire::With(why, ended.question ? wire::DID_NOT_RUN : wire::MAY_HAVE_RUN);
}

absl::Status ControlRequests::Offer(wire::Offer offer, absl::Duration timeout) {
  wire::Question question;
  *question.mutable_offer() = offer;
  std::unique_lock lock(mutex_);
  std::optional<wire::Offer> before = std::exchange(offer_, std::move(offer));
  // An inline handler cannot wait for the answer.
  must_repeat_offer_ = on_io_thread;
  lock.unlock();
  if (on_io_thread) {
    flusher_->Schedule();
    return absl::OkStatus();
  }
  absl::Status answer = Ask(std::move(question), timeout).status();
  lock.lock();
  if (!closed_.ok()) return closed_;
  if (absl::IsDeadlineExceeded(answer)) {
    must_repeat_offer_ = true;
    flusher_->Schedule();
  } else if (!answer.ok() && !absl::IsUnavailable(answer)) {
    offer_ = std::move(before);
    return answer;
  }
  return absl::OkStatus();
}

void ControlRequests::Fill(wire::Frame& frame) {
  const std::scoped_lock lock(mutex_);
  for (auto& [number, pending] : pending_) {
    if (pending.question) *frame.add_questions() = *std::exchange(pending.question, std::nullopt);
  }
  if (std::exchange(must_repeat_offer_, false) && offer_) *frame.add_questions()->mutable_offer() = *offer_;
}

absl::Status ControlRequests::OnFrame(wire::Frame& frame) {
  absl::Status refusal;
  if (frame.answers().empty()) return refusal;
  const std::scoped_lock lock(mutex_);
  for (wire::Answer& answer : *frame.mutable_answers()) {
    if (answer.number() == 0 && answer.has_error()) refusal = wire::Decode(answer.error());
    const auto pending = pending_.find(answer.number());
    if (pending == pending_.end()) continue;
    if (answer.has_error()) {
      pending->second.answer = wire::Decode(answer.error());
    } else {
      pending->second.answer = std::move(*answer.mutable_response());
    }
  }
  answered_.notify_all();
  return refusal;
}

void ControlRequests::OnDisconnected(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  must_repeat_offer_ = true;
  for (auto& [number, pending] : pending_) {
    if (!pending.question && !pending.answer) pending.answer = why;
  }
  answered_.notify_all();
}

void ControlRequests::OnClosed(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_ = why;
  answered_.notify_all();
}

}  // namespace waybill::internal
