#pragma once

#include <atomic>
#include <coroutine>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/empty.pb.h"
#include "waybill/message_id.h"

namespace waybill {

// What a call or a handler returns: a plain status where the response is google.protobuf.Empty.
template <typename Response>
using ResultOf = std::conditional_t<std::is_same_v<Response, google::protobuf::Empty>, absl::Status,
                                    absl::StatusOr<Response>>;

namespace internal {

// Inside a co_await expression, g++ 12 destroys a temporary aggregate or lambda twice.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool kAwaitedTemporariesAreSafe = false;
#else
inline constexpr bool kAwaitedTemporariesAreSafe = true;
#endif

class CallState;
using RawResult = absl::StatusOr<std::string>;

// The part of Call<T> that does not depend on T.
class UntypedCall {
 public:
  explicit UntypedCall(std::shared_ptr<CallState> state) : state_(std::move(state)) {}
  static UntypedCall Finished(RawResult result);

  MessageId id() const;
  int subscribers() const;
  absl::StatusOr<MessageId> Accepted(absl::Duration timeout) const;
  RawResult Result(absl::Duration timeout) const;
  void OnDone(std::function<void(const RawResult&)> callback) const;
  absl::Status Cancel() const;

 private:
  std::shared_ptr<CallState> state_;
};

absl::Status DecodeReply(const std::string& payload, google::protobuf::MessageLite& reply);

template <typename Response>
ResultOf<Response> Decode(const RawResult& raw) {
  if constexpr (std::is_same_v<Response, google::protobuf::Empty>) {
    return raw.status();
  } else if constexpr (std::is_same_v<Response, std::string>) {
    return raw;
  } else {
    if (!raw.ok()) return raw.status();
    Response reply;
    if (absl::Status decoded = DecodeReply(*raw, reply); !decoded.ok()) return decoded;
    return reply;
  }
}

template <typename Response>
class CallAwaiter {
 public:
  explicit CallAwaiter(UntypedCall call) : call_(std::move(call)) {}

  bool await_ready() const noexcept { return false; }
  // Of this function and the callback, the one that ends last lets the coroutine go on.
  bool await_suspend(std::coroutine_handle<> coroutine) {
    call_.OnDone([this, coroutine](const RawResult& raw) {
      result_.emplace(Decode<Response>(raw));
      if (other_has_ended_.exchange(true)) coroutine.resume();
    });
    return !other_has_ended_.exchange(true);
  }
  ResultOf<Response> await_resume() { return *std::move(result_); }

 private:
  UntypedCall call_;
  std::optional<ResultOf<Response>> result_;
  std::atomic<bool> other_has_ended_ = false;
};

}  // namespace internal

// A call under way. Thread-safe; copies share it. Destroying it cancels nothing.
//
// `Response` is a protobuf message, or std::string for a raw reply. A queued one-way call is done once
// the broker has accepted it; any other, once its handler has ended.
template <typename Response>
class Call {
 public:
  explicit Call(internal::UntypedCall call) : call_(std::move(call)) {}

  // A call that has already ended, for mocks to return.
  static Call Finished(const ResultOf<Response>& result) {
    if constexpr (std::is_same_v<Response, google::protobuf::Empty>) {
      return Call(internal::UntypedCall::Finished(result.ok() ? internal::RawResult("") : result));
    } else if constexpr (std::is_same_v<Response, std::string>) {
      return Call(internal::UntypedCall::Finished(result));
    } else {
      if (!result.ok()) return Call(internal::UntypedCall::Finished(result.status()));
      return Call(internal::UntypedCall::Finished(result->SerializePartialAsString()));
    }
  }

  // Known at once. If the call repeats an idempotency key, it changes to the first call's id on
  // acceptance. Empty if the call was refused before it left this process.
  MessageId id() const { return call_.id(); }
  // For an event that has been accepted, as in Published.
  int subscribers() const { return call_.subscribers(); }

  // Waits for the OK that the delivery rule promises. A timeout only stops the waiting.
  absl::StatusOr<MessageId> Accepted(absl::Duration timeout = absl::InfiniteDuration()) const {
    return call_.Accepted(timeout);
  }

  // Waits until the call is done. A timeout only stops the waiting.
  ResultOf<Response> Result(absl::Duration timeout = absl::InfiniteDuration()) const {
    return internal::Decode<Response>(call_.Result(timeout));
  }

  // Runs `callback` once, when the call is done: on the client's callback thread, or here and now if it
  // already is. A callback may make further calls; while it blocks, other callbacks wait. It must
  // not throw.
  void OnDone(std::function<void(ResultOf<Response>)> callback) const {
    call_.OnDone([callback = std::move(callback)](const internal::RawResult& raw) {
      callback(internal::Decode<Response>(raw));
    });
  }

  // In a coroutine of your own, gives the result. The coroutine goes on where OnDone() would run a callback,
  // and must not be destroyed while it waits. A workflow uses Workflow::Call() instead.
  internal::CallAwaiter<Response> operator co_await() const& {
    return internal::CallAwaiter<Response>(call_);
  }
  internal::CallAwaiter<Response> operator co_await() && {
    static_assert(internal::kAwaitedTemporariesAreSafe || sizeof(Response) == 0,
                  "g++ 12 destroys a call's options twice inside co_await: name the call first");
    return internal::CallAwaiter<Response>(call_);
  }

  // For a queued message, OK means that it was removed and will not run; FAILED_PRECONDITION, that an
  // instance holds it or it has ended. A direct call ends as CANCELLED, and its handler is told.
  absl::Status Cancel() const { return call_.Cancel(); }

 private:
  internal::UntypedCall call_;
};

}  // namespace waybill
