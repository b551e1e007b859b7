#include "rpc/client/questions.h"

#include <utility>

#include "absl/strings/str_cat.h"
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

absl::StatusOr<admin::Response> Questions::Ask(wire::Question question, absl::Duration timeout) {
  if (absl::Status valid = CheckText(question); !valid.ok()) return valid;
  std::unique_lock lock(mutex_);
  const uint64_t number = ++last_number_;
  question.set_number(number);
  Open& open = open_[number];
  open.question = std::move(question);
  waker_->Wake();
  answered_.wait_until(lock, DeadlineIn(timeout), [&] { return open.answer || !closed_.ok(); });
  Open ended = std::move(open_.extract(number).mapped());
  if (ended.answer) return *std::move(ended.answer);
  absl::Status why = closed_;
  why.Update(absl::DeadlineExceededError(
      absl::StrCat("no answer from the broker in ", absl::FormatDuration(timeout))));
  return wire::With(why, ended.question ? wire::DID_NOT_RUN : wire::MAY_HAVE_RUN);
}

absl::Status Questions::Offer(wire::Offer offer, absl::Duration timeout) {
  wire::Question question;
  *question.mutable_offer() = offer;
  std::unique_lock lock(mutex_);
  std::optional<wire::Offer> before = std::exchange(offer_, std::move(offer));
  offer_lapsed_ = false;
  lock.unlock();
  absl::Status answer = Ask(std::move(question), timeout).status();
  lock.lock();
  if (!closed_.ok()) return closed_;
  if (absl::IsDeadlineExceeded(answer)) {
    offer_lapsed_ = true;
    waker_->Wake();
  } else if (!answer.ok() && !absl::IsUnavailable(answer)) {
    offer_ = std::move(before);
    return answer;
  }
  return absl::OkStatus();
}

void Questions::Fill(wire::Frame& frame) {
  const std::scoped_lock lock(mutex_);
  for (auto& [number, open] : open_) {
    if (open.question) *frame.add_questions() = *std::exchange(open.question, std::nullopt);
  }
  if (std::exchange(offer_lapsed_, false) && offer_) *frame.add_questions()->mutable_offer() = *offer_;
}

absl::Status Questions::OnFrame(wire::Frame& frame) {
  absl::Status refusal;
  if (frame.answers().empty()) return refusal;
  const std::scoped_lock lock(mutex_);
  for (wire::Answer& answer : *frame.mutable_answers()) {
    if (answer.number() == 0 && answer.has_error()) refusal = wire::Decode(answer.error());
    const auto open = open_.find(answer.number());
    if (open == open_.end()) continue;
    if (answer.has_error()) {
      open->second.answer = wire::Decode(answer.error());
    } else {
      open->second.answer = std::move(*answer.mutable_response());
    }
  }
  answered_.notify_all();
  return refusal;
}

void Questions::OnDisconnected(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  offer_lapsed_ = true;
  for (auto& [number, open] : open_) {
    if (!open.question && !open.answer) open.answer = why;
  }
  answered_.notify_all();
}

void Questions::OnClosed(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  closed_ = why;
  answered_.notify_all();
}

}  // namespace waybill::internal
