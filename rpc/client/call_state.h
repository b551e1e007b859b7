#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "rpc/common/clock.h"
#include "rpc/common/spinning_condition.h"
#include "waybill/call.h"

namespace waybill::wire {
class ReplyMetadata;
}  // namespace waybill::wire

namespace waybill::internal {

class Connection;
class CallState;
class StreamPipe;

// Calls that have ended and have callbacks to run.
using EndedCalls = std::vector<std::shared_ptr<CallState>>;

// Null if a result has no metadata.
using ReplyMetadata = std::shared_ptr<const wire::ReplyMetadata>;

// What the copies of a Call<T> and the connection share. Thread-safe.
class CallState : public std::enable_shared_from_this<CallState> {
 public:
  using Callback = std::function<void(const RawResult&)>;

  enum class Kind : uint8_t {
    // Queued, and done once accepted.
    kOneWay,
    // Queued, and done when its result comes.
    kAwaited,
    kDirect,
  };

  // `deadline` bounds a blocking call as a whole, and a direct call in any case.
  CallState(Kind kind, std::weak_ptr<Connection> connection,
            Clock::time_point deadline = Clock::time_point::max())
      : kind_(kind), connection_(std::move(connection)), deadline_(deadline) {}

  static std::shared_ptr<CallState> Finished(RawResult result);
  // A call that never left the process.
  static std::shared_ptr<CallState> Refused(const absl::Status& why);

  Clock::time_point deadline() const { return deadline_; }
  Kind kind() const { return kind_; }
  std::shared_ptr<Connection> connection() const { return connection_.lock(); }
  // For a direct streaming call, before it starts. The pipe ends with the call.
  void SetStream(std::shared_ptr<StreamPipe> stream) { stream_ = std::move(stream); }
  const std::shared_ptr<StreamPipe>& stream() const { return stream_; }

  MessageId id() const;
  void SetId(MessageId id);
  bool accepted() const;
  bool done() const;
  size_t reply_size() const;
  int subscribers() const { return subscribers_; }
  void SetSubscribers(int count) { subscribers_ = count; }
  std::string warning() const;
  void SetWarning(const std::string& warning);

  void Accept();
  // Only the first result counts. An error gets the call's id.
  void Finish(RawResult result, EndedCalls& ended, const ReplyMetadata& metadata = nullptr);
  ReplyMetadata metadata() const;
  void RunCallbacks();

  absl::StatusOr<MessageId> AwaitAcceptance(absl::Duration timeout) const;
  RawResult AwaitResult(absl::Duration timeout) const;
  void OnDone(Callback callback);

 private:
  absl::Status TimedOut(absl::Duration timeout) const;

  const Kind kind_;
  const std::weak_ptr<Connection> connection_;
  const Clock::time_point deadline_;
  std::shared_ptr<StreamPipe> stream_;
  std::atomic<int> subscribers_ = 0;
  mutable std::mutex mutex_;
  mutable SpinningCondition changed_;
  MessageId id_;
  bool accepted_ = false;
  // Never changes once set.
  std::optional<RawResult> result_;
  ReplyMetadata metadata_;
  std::unique_ptr<std::string> warning_;
  absl::InlinedVector<Callback, 1> callbacks_;
};

}  // namespace waybill::internal
