#include "rpc/host/stored_reply_writer.h"

#include <utility>

#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/errors.h"
#include "waybill/wire_id.h"

namespace waybill::internal {

StoredReplyWriter::StoredReplyWriter(std::shared_ptr<AsyncQuestions> questions, uint64_t token,
                                     const MessageId& call, uint64_t max_message_bytes)
    : questions_(std::move(questions)), max_message_bytes_(max_message_bytes) {
  gathered_.set_token(token);
  *gathered_.mutable_id() = ToWire(call);
  gathered_.set_first(1);
}

absl::Status StoredReplyWriter::Write(std::string item) {
  constexpr size_t kItemWeight = 32;
  std::unique_lock lock(mutex_);
  status_.Update(wire::CheckPayloadSize(item.size(), max_message_bytes_));
  changed_.wait(lock, [&] { return gathered_bytes_ < wire::kPollPageBytes || !status_.ok(); });
  if (!status_.ok()) return status_;
  has_written_ = true;
  gathered_bytes_ += item.size() + kItemWeight;
  gathered_.add_items(std::move(item));
  if (!is_under_way_) SendGathered();
  return status_;
}

absl::StatusOr<uint64_t> StoredReplyWriter::Resume() {
  std::unique_lock lock(mutex_);
  if (!has_written_ && !is_under_way_ && status_.ok()) SendGathered();
  changed_.wait(lock, [&] { return has_written_ || !is_under_way_; });
  if (!status_.ok()) return status_;
  if (has_written_) return absl::FailedPreconditionError("Resume() must come before the first Write()");
  gathered_.set_first(stored_ + 1);
  return stored_;
}

void StoredReplyWriter::SendGathered() {
  wire::Question question;
  wire::ReplyWrite& write = *question.mutable_reply_write();
  write.mutable_items()->Swap(gathered_.mutable_items());
  write.MergeFrom(gathered_);
  gathered_.set_first(write.first() + static_cast<uint64_t>(write.items_size()));
  gathered_bytes_ = 0;
  is_under_way_ = true;
  sent_at_ = Clock::now();
  const auto then = [weak = weak_from_this()](const absl::StatusOr<wire::Answer>& answer) {
    const std::shared_ptr<StoredReplyWriter> writer = weak.lock();
    if (!writer) return;
    const std::scoped_lock lock(writer->mutex_);
    writer->OnAnswer(answer);
  };
  if (const absl::Status asked = questions_->Ask(std::move(question), sending_, then); !asked.ok())
    Abort(asked);
}

void StoredReplyWriter::OnAnswer(const absl::StatusOr<wire::Answer>& answer) {
  if (!sending_) return;
  if (!answer.ok()) return Abort(answer.status());
  // Another attempt would be refused in the same way.
  if (answer->has_error()) return Abort(Permanent(wire::Decode(answer->error())));
  stored_ = answer->stored_replies();
  is_under_way_ = false;
  if (!gathered_.items().empty()) SendGathered();
  changed_.notify_all();
}

void StoredReplyWriter::Abort(const absl::Status& why) {
  status_.Update(why);
  sending_.reset();
  is_under_way_ = false;
  changed_.notify_all();
}

void StoredReplyWriter::Fail(const absl::Status& why) {
  const std::scoped_lock lock(mutex_);
  status_.Update(why);
  changed_.notify_all();
}

void StoredReplyWriter::OnCancelled() {
  const std::scoped_lock lock(mutex_);
  Abort(absl::CancelledError("the call was cancelled, passed its time limit or lost its connection"));
}

absl::Status StoredReplyWriter::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

absl::Status StoredReplyWriter::Close() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !is_under_way_; });
  is_closed_ = true;
  changed_.notify_all();
  return status_;
}

void StoredReplyWriter::AwaitCloseOrStall() {
  constexpr std::chrono::seconds kStallTime{1};
  std::unique_lock lock(mutex_);
  while (!is_closed_ && !(is_under_way_ && Clock::now() >= sent_at_ + kStallTime))
    changed_.wait_until(lock, (is_under_way_ ? sent_at_ : Clock::now()) + kStallTime);
}

}  // namespace waybill::internal
