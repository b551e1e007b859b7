#include "waybill/fake_stream.h"

#include <mutex>
#include <optional>

namespace waybill::internal {

struct FakeCall::State {
  std::mutex mutex;
  std::vector<std::string> replies;
  size_t replies_read = 0;
  absl::Status status;
  Headers headers;
  Headers trailers;
  std::vector<std::string> requests;
  bool writes_closed = false;
  bool cancelled = false;
  // Whether the caller has cancelled or failed the call, or has seen its end.
  bool ended = false;
};

class FakeCall::Stream final : public CallerStream {
 public:
  Stream(std::shared_ptr<State> state, bool single_reply)
      : state_(std::move(state)), single_reply_(single_reply) {}

  MessageId id() const override { return {"test", 0, 1}; }

  uint64_t position() const override {
    const std::scoped_lock lock(state_->mutex);
    return state_->replies_read;
  }

  std::optional<std::string> Read() override {
    const std::scoped_lock lock(state_->mutex);
    state_->ended |= single_reply_ || state_->replies_read == state_->replies.size();
    if (state_->ended) return std::nullopt;
    return state_->replies[state_->replies_read++];
  }

  absl::Status Write(std::string item) override {
    const std::scoped_lock lock(state_->mutex);
    if (state_->ended && !state_->status.ok()) return state_->status;
    if (state_->writes_closed) return absl::FailedPreconditionError("the writes are closed");
    state_->requests.push_back(std::move(item));
    return absl::OkStatus();
  }

  void CloseWrites() override {
    const std::scoped_lock lock(state_->mutex);
    state_->writes_closed = true;
  }

  void Fail(const absl::Status& why) override {
    const std::scoped_lock lock(state_->mutex);
    state_->ended = true;
    state_->status = why;
  }

  void Cancel() override {
    const std::scoped_lock lock(state_->mutex);
    state_->cancelled = true;
    if (!std::exchange(state_->ended, true))
      state_->status = absl::CancelledError("the caller cancelled the call");
  }

  RawResult Result() override {
    const std::scoped_lock lock(state_->mutex);
    if (!state_->status.ok()) return state_->status;
    return single_reply_ && !state_->replies.empty() ? state_->replies.front() : std::string();
  }

  Headers AwaitHeaders() override {
    const std::scoped_lock lock(state_->mutex);
    return state_->headers;
  }

  Headers trailers() const override {
    const std::scoped_lock lock(state_->mutex);
    return state_->ended ? state_->trailers : Headers();
  }

 private:
  const std::shared_ptr<State> state_;
  const bool single_reply_;
};

FakeCall::FakeCall(std::vector<std::string> replies, absl::Status status)
    : state_(std::make_shared<State>()) {
  state_->replies = std::move(replies);
  state_->status = std::move(status);
}

std::shared_ptr<CallerStream> FakeCall::Open(bool single_reply) const {
  return std::make_shared<Stream>(state_, single_reply);
}

void FakeCall::SetMetadata(Headers headers, Headers trailers) const {
  const std::scoped_lock lock(state_->mutex);
  state_->headers = std::move(headers);
  state_->trailers = std::move(trailers);
}

std::vector<std::string> FakeCall::requests() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->requests;
}

bool FakeCall::writes_closed() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->writes_closed;
}

bool FakeCall::cancelled() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->cancelled;
}

}  // namespace waybill::internal
