#include "rpc/client/call_state.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/common/stream_pipe.h"
#include "rpc/wire/status.h"

namespace waybill::internal {
namespace {

Clock::time_point WaitDeadline(absl::Duration timeout) {
  return DeadlineIn(on_io_thread ? absl::ZeroDuration() : timeout);
}

}  // namespace

std::shared_ptr<CallState> CallState::Finished(RawResult result) {
  auto call = std::make_shared<CallState>(Kind::kDirect, std::weak_ptr<Connection>());
  EndedCalls none;
  call->Finish(std::move(result), none);
  return call;
}

std::shared_ptr<CallState> CallState::Refused(const absl::Status& why) {
  return Finished(wire::With(why, wire::DID_NOT_RUN));
}

MessageId CallState::id() const {
  const std::scoped_lock lock(mutex_);
  return id_;
}

void CallState::SetId(MessageId id) {
  const std::scoped_lock lock(mutex_);
  id_ = std::move(id);
}

bool CallState::accepted() const {
  const std::scoped_lock lock(mutex_);
  return accepted_;
}

bool CallState::done() const {
  const std::scoped_lock lock(mutex_);
  return result_.has_value();
}

std::string CallState::warning() const {
  const std::scoped_lock lock(mutex_);
  return warning_ ? *warning_ : "";
}

void CallState::SetWarning(const std::string& warning) {
  const std::scoped_lock lock(mutex_);
  warning_ = std::make_unique<std::string>(warning);
}

size_t CallState::reply_size() const {
  const std::scoped_lock lock(mutex_);
  return result_ && result_->ok() ? (*result_)->size() : 0;
}

void CallState::Accept() {
  {
    const std::scoped_lock lock(mutex_);
    accepted_ = true;
  }
  changed_.NotifyAll();
}

ReplyMetadata CallState::metadata() const {
  const std::scoped_lock lock(mutex_);
  return metadata_;
}

void CallState::Finish(RawResult result, EndedCalls& ended, const ReplyMetadata& metadata) {
  {
    const std::scoped_lock lock(mutex_);
    if (result_) return;
    metadata_ = metadata;
    if (result.ok()) {
      accepted_ = true;
      result_ = std::move(result);
    } else {
      result_ = wire::With(std::move(result).status(), id_);
    }
    if (!callbacks_.empty()) ended.push_back(shared_from_this());
  }
  changed_.NotifyAll();
  if (stream_) stream_->End(result_->status());
}

// Once there is a result nobody adds a callback, so this needs no lock.
void CallState::RunCallbacks() {
  for (const Callback& callback : callbacks_) callback(*result_);
  callbacks_.clear();
}

absl::StatusOr<MessageId> CallState::AwaitAcceptance(absl::Duration timeout) const {
  std::unique_lock lock(mutex_);
  if (!changed_.Wait(lock, [this] { return accepted_ || result_; }, WaitDeadline(timeout))) {
    return TimedOut(timeout);
  }
  if (!accepted_) return result_->status();
  return id_;
}

RawResult CallState::AwaitResult(absl::Duration timeout) const {
  std::unique_lock lock(mutex_);
  if (!result_ && !changed_.Wait(lock, [this] { return result_.has_value(); }, WaitDeadline(timeout))) {
    return TimedOut(timeout);
  }
  return *result_;
}

void CallState::OnDone(Callback callback) {
  {
    const std::scoped_lock lock(mutex_);
    if (!result_) return callbacks_.push_back(std::move(callback));
  }
  callback(*result_);
}

absl::Status CallState::TimedOut(absl::Duration timeout) const {
  if (on_io_thread && timeout > absl::ZeroDuration()) return wire::With(WaitOnIoThreadError(), id_);
  const char* missing = "the broker has not confirmed the message, and may still get it,";
  if (accepted_) missing = "the call is accepted and has no result yet";
  if (kind_ == Kind::kDirect) missing = "the call has no answer";
  const absl::Duration waited = absl::Ceil(Bounded(timeout), absl::Milliseconds(10));
  return wire::With(
      absl::DeadlineExceededError(absl::StrCat(missing, " after ", absl::FormatDuration(waited))), id_);
}

}  // namespace waybill::internal
