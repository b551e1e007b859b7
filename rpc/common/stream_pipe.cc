#include "rpc/common/stream_pipe.h"

#include <utility>

#include "rpc/common/stream_table.h"
#include "rpc/wire/limits.h"

namespace waybill::internal {
namespace {

absl::Status WhyNotWritable(const absl::Status& end) {
  return end.ok() ? absl::FailedPreconditionError("the call has ended") : end;
}

}  // namespace

StreamPipe::StreamPipe(Side side, wire::Streaming streaming, std::function<void()> on_change)
    : streaming_(streaming),
      on_change_(std::move(on_change)),
      send_window_(side == Side::kCaller ? wire::SendWindow::ForRequests() : wire::SendWindow::ForReplies()),
      writes_closed_(side == Side::kCaller && !wire::StreamsRequests(streaming)),
      may_send_(side == Side::kHandler),
      receive_window_(side == Side::kCaller ? wire::ReceiveWindow::ForReplies()
                                            : wire::ReceiveWindow::ForRequests()) {}

void StreamPipe::Attach(std::weak_ptr<StreamTable> table, uint64_t key, uint64_t max_item_bytes) {
  table_ = std::move(table);
  key_ = key;
  max_item_bytes_ = max_item_bytes;
}

void StreamPipe::StopNotifying() {
  std::function<void()> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.swap(on_change_);
}

void StreamPipe::Notify() {
  changed_.NotifyAll();
  if (on_change_) on_change_();
}

template <typename Change>
void StreamPipe::Send(Lock& lock, Change change) {
  const bool is_new = outgoing_ == nullptr;
  if (is_new) outgoing_ = std::make_unique<wire::StreamPart>();
  change(*outgoing_);
  lock.unlock();
  if (!is_new) return;
  if (const std::shared_ptr<StreamTable> table = table_.lock()) table->OnReady(key_);
}

void StreamPipe::SendCreditIfDue(Lock& lock) {
  if (ended_ || !receive_window_.is_due()) return;
  Send(lock,
       [this](wire::StreamPart& part) { part.set_credit(part.credit() + receive_window_.TakeCredit()); });
}

std::optional<std::string> StreamPipe::TakeItem(Lock& lock) {
  if (incoming_.empty()) return std::nullopt;
  std::string item = std::move(incoming_.front());
  incoming_.pop_front();
  ++items_read_;
  receive_window_.OnRead(item.size());
  SendCreditIfDue(lock);
  return item;
}

std::optional<std::string> StreamPipe::Read() {
  Lock lock(mutex_);
  if (incoming_.empty()) {
    // A handler gives its first credit only here. One that never reads can thus leave the call to another.
    SendCreditIfDue(lock);
    if (!lock) lock.lock();
    changed_.Wait(lock, [this] { return !incoming_.empty() || has_last_item_ || ended_; });
  }
  return TakeItem(lock);
}

std::optional<std::string> StreamPipe::TryRead() {
  Lock lock(mutex_);
  return TakeItem(lock);
}

uint64_t StreamPipe::items_read() const {
  const std::scoped_lock lock(mutex_);
  return items_read_;
}

bool StreamPipe::writable() const {
  const std::scoped_lock lock(mutex_);
  return !ended_ && !writes_closed_ && send_window_.is_open();
}

absl::Status StreamPipe::Write(std::string item) {
  Lock lock(mutex_);
  if (!ended_ && item.size() > max_item_bytes_) return wire::CheckPayloadSize(item.size(), max_item_bytes_);
  if (!send_window_.is_open())
    changed_.Wait(lock, [this] { return send_window_.is_open() || writes_closed_ || ended_; });
  if (ended_) return WhyNotWritable(*ended_);
  if (writes_closed_) return absl::FailedPreconditionError("a write came after the writes were closed");
  may_send_headers_ = false;
  send_window_.Spend(item.size());
  outgoing_bytes_ += wire::ItemCost(item.size());
  Send(lock, [&](wire::StreamPart& part) { part.add_items(std::move(item)); });
  return absl::OkStatus();
}

void StreamPipe::CloseWrites() {
  Lock lock(mutex_);
  if (std::exchange(writes_closed_, true) || ended_) return;
  changed_.NotifyAll();
  if (may_send_) Send(lock, [](wire::StreamPart& part) { part.set_last(true); });
}

void StreamPipe::AwaitSent() {
  Lock lock(mutex_);
  changed_.Wait(lock, [this] { return outgoing_ == nullptr; });
}

absl::Status StreamPipe::SendHeaders(wire::ReplyMetadata metadata) {
  Lock lock(mutex_);
  if (ended_) return WhyNotWritable(*ended_);
  if (!std::exchange(may_send_headers_, false))
    return absl::FailedPreconditionError("headers are sent at most once, and before the first reply");
  outgoing_bytes_ += metadata.ByteSizeLong();
  Send(lock, [&](wire::StreamPart& part) { *part.mutable_metadata() = std::move(metadata); });
  return absl::OkStatus();
}

std::shared_ptr<const wire::ReplyMetadata> StreamPipe::headers() const {
  const std::scoped_lock lock(mutex_);
  return headers_;
}

void StreamPipe::AwaitHeaders() {
  Lock lock(mutex_);
  changed_.Wait(lock, [this] { return headers_ || !incoming_.empty() || items_read_ > 0 || ended_; });
}

void StreamPipe::Finish(Lock& lock, const absl::Status& status) {
  ended_ = status;
  outgoing_.reset();
  Notify();
  lock.unlock();
  if (const std::shared_ptr<StreamTable> table = table_.lock()) table->Remove(key_, *this);
}

void StreamPipe::End(const absl::Status& status) {
  Lock lock(mutex_);
  if (!ended_) Finish(lock, status);
}

void StreamPipe::Abort(const absl::Status& why) {
  Lock lock(mutex_);
  incoming_.clear();
  Finish(lock, ended_ && !ended_->ok() ? absl::Status(*ended_) : why);
}

bool StreamPipe::done() const {
  const std::scoped_lock lock(mutex_);
  return ended_ && incoming_.empty();
}

absl::Status StreamPipe::status() const {
  const std::scoped_lock lock(mutex_);
  return ended_.value_or(absl::OkStatus());
}

void StreamPipe::OnPart(wire::StreamPart& part) {
  Lock lock(mutex_);
  if (ended_) return;
  // The broker has checked the credit.
  static_cast<void>(send_window_.Grant(part.credit()));
  if (part.has_metadata()) headers_.reset(part.release_metadata());
  for (std::string& item : *part.mutable_items()) incoming_.push_back(std::move(item));
  has_last_item_ |= part.last();
  Notify();
  if (!std::exchange(may_send_, true) && writes_closed_ && wire::StreamsRequests(streaming_))
    Send(lock, [](wire::StreamPart& next) { next.set_last(true); });
}

std::unique_ptr<wire::StreamPart> StreamPipe::TakePart(size_t& bytes) {
  const std::scoped_lock lock(mutex_);
  bytes += wire::ItemCost(std::exchange(outgoing_bytes_, 0));
  changed_.NotifyAll();
  return std::move(outgoing_);
}

}  // namespace waybill::internal
