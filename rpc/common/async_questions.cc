#include "rpc/common/async_questions.h"

#include "rpc/wire/limits.h"

namespace waybill::internal {

absl::Status AsyncQuestions::Ask(wire::Question question, std::weak_ptr<void> owner, Callback then,
                                 absl::Duration delay) {
  const std::scoped_lock lock(mutex_);
  if (!closed_.ok()) return closed_;
  unsent_.emplace(DeadlineIn(delay), Unsent{std::move(question), std::move(owner), std::move(then)});
  has_unsent_ = true;
  flusher_->Schedule();
  return absl::OkStatus();
}

void AsyncQuestions::Tell(wire::Question question) {
  Ask(std::move(question), flusher_, [](const absl::StatusOr<wire::Answer>& /*answer*/) {}).IgnoreError();
}

void AsyncQuestions::Fill(wire::Frame& frame, size_t& frame_bytes) {
  if (!has_unsent_ || frame_bytes >= 2 * wire::kFrameBytes) return;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  size_t bytes = 0;
  while (!unsent_.empty() && unsent_.begin()->first <= now && bytes < wire::kFrameBytes) {
    Unsent next = std::move(unsent_.extract(unsent_.begin()).mapped());
    if (next.owner.expired()) continue;
    next.question.set_number(++last_number_);
    sent_.emplace(last_number_, std::move(next.then));
    bytes += next.question.ByteSizeLong();
    *frame.add_questions() = std::move(next.question);
  }
  frame_bytes += bytes;
  has_unsent_ = !unsent_.empty();
}

void AsyncQuestions::OnFrame(wire::Frame& frame) {
  for (wire::Answer& answer : *frame.mutable_answers()) {
    std::unique_lock lock(mutex_);
    const auto sent = sent_.extract(answer.number());
    lock.unlock();
    if (sent) sent.mapped()(std::exchange(answer, {}));
  }
}

void AsyncQuestions::OnDisconnected(const absl::Status& why) {
  std::unique_lock lock(mutex_);
  const std::map<uint64_t, Callback> sent = std::exchange(sent_, {});
  lock.unlock();
  for (const auto& [number, then] : sent) then(why);
}

void AsyncQuestions::OnClosed(const absl::Status& why) {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = why;
    for (auto& [due, next] : unsent_) sent_.emplace(++last_number_, std::move(next.then));
    unsent_.clear();
    has_unsent_ = false;
  }
  OnDisconnected(why);
}

}  // namespace waybill::internal
