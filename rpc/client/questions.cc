#include "rpc/client/questions.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"

namespace waybill::internal {

absl::StatusOr<admin::Response> Questions::Ask(wire::Question question, absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  const uint64_t number = ++last_number_;
  question.set_number(number);
  Open& open = open_[number];
  open.question = std::move(question);
  doorbell_->Ring();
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
  {
    const std::scoped_lock lock(mutex_);
    offer_ = std::move(offer);
    offer_lapsed_ = false;
  }
  const absl::StatusOr<admin::Response> answer = Ask(std::move(question), timeout);
  if (absl::IsDeadlineExceeded(answer.status())) {
    const std::scoped_lock lock(mutex_);
    offer_lapsed_ = true;
    doorbell_->Ring();
  }
  return answer.status();
}

void Questions::Fill(wire::Frame& frame) {
  const std::scoped_lock lock(mutex_);
  for (auto& [number, open] : open_) {
    if (open.question) *frame.add_questions() = *std::exchange(open.question, std::nullopt);
  }
  if (std::exchange(offer_lapsed_, false) && offer_) *frame.add_questions()->mutable_offer() = *offer_;
}

void Questions::OnFrame(wire::Frame& frame) {
  if (frame.answers().empty()) return;
  const std::scoped_lock lock(mutex_);
  for (wire::Answer& answer : *frame.mutable_answers()) {
    const auto open = open_.find(answer.number());
    if (open == open_.end()) continue;
    if (answer.has_error()) {
      open->second.answer = wire::Decode(answer.error());
    } else {
      open->second.answer = std::move(*answer.mutable_response());
    }
  }
  answered_.notify_all();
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
