#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "google/protobuf/empty.pb.h"
#include "waybill/call.h"

namespace waybill {

template <typename Result>
class Awaitable;

namespace internal {

// A step, a group of steps or a coroutine, without its types.
class Operation;
struct OperationDeleter {
  void operator()(Operation* operation) const;
};
using OperationPtr = std::unique_ptr<Operation, OperationDeleter>;

// An operation, and how to get its result once it has ended.
template <typename Result>
struct TypedOperation {
  OperationPtr operation;
  std::function<Result()> take_result;
};

// Throws std::logic_error if that was done before.
template <typename Result>
TypedOperation<Result> Unwrap(Awaitable<Result>& awaitable) {
  if (!awaitable.typed_.operation) throw std::logic_error("a waybill::Task can be awaited only once");
  return std::move(awaitable.typed_);
}

}  // namespace internal

// Something that a workflow can `co_await`, once. It does nothing until it is awaited, alone or through
// Workflow::All() or Any(). `Result` is what the await gives.
template <typename Result>
class [[nodiscard]] Awaitable {
 public:
  explicit Awaitable(internal::TypedOperation<Result> typed) : typed_(std::move(typed)) {}

 private:
  friend internal::TypedOperation<Result> internal::Unwrap<>(Awaitable&);
  internal::TypedOperation<Result> typed_;
};

// A step of a workflow, or a coroutine that is part of one. Awaiting it gives an absl::StatusOr<T>, or for
// Task<> an absl::Status, and that is what such a coroutine returns. An exception passes to the awaiter.
//
// A Task starts only when it is awaited, so a coroutine's reference parameters must live until then.
template <typename T = google::protobuf::Empty>
class [[nodiscard]] Task : public Awaitable<ResultOf<T>> {
 public:
  using Awaitable<ResultOf<T>>::Awaitable;
};

namespace internal {

// What the library needs of a Task's coroutine. The coroutine never resumes another: it notes what it awaits,
// and returns to the library.
class TaskPromiseBase {
 public:
  struct InitialSuspend {
    bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<> handle) const noexcept { promise->frame_ = handle; }
    void await_resume() const noexcept {}

    TaskPromiseBase* promise;
  };

  template <typename Result>
  class Awaiter {
   public:
    Awaiter(TaskPromiseBase& promise, Awaitable<Result>& awaitable)
        : promise_(&promise), typed_(Unwrap(awaitable)) {}

    bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<>) const noexcept {
      promise_->awaited_ = typed_.operation.get();
    }
    Result await_resume() {
      const TypedOperation<Result> ended = std::move(typed_);
      return ended.take_result();
    }

   private:
    TaskPromiseBase* promise_;
    TypedOperation<Result> typed_;
  };

  InitialSuspend initial_suspend() noexcept { return {this}; }
  std::suspend_always final_suspend() noexcept { return {}; }
  void unhandled_exception() noexcept { exception_ = std::current_exception(); }

  // A workflow can await nothing else, since nothing else is in its journal.
  template <typename Result>
  Awaiter<Result> await_transform(Awaitable<Result>& awaitable) {
    return Awaiter<Result>(*this, awaitable);
  }
  template <typename Result>
  Awaiter<Result> await_transform(Awaitable<Result>&& awaitable) {
    return Awaiter<Result>(*this, awaitable);
  }

 protected:
  // The operation owns the coroutine.
  OperationPtr MakeOperation(std::coroutine_handle<> from_promise);
  void RethrowException() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  friend class CoroutineOperation;

  std::coroutine_handle<> frame_;
  Operation* awaited_ = nullptr;
  std::exception_ptr exception_;
};

template <typename T>
class TaskPromise : public TaskPromiseBase {
 public:
  Task<T> get_return_object() {
    return Task<T>(TypedOperation<ResultOf<T>>{
        MakeOperation(std::coroutine_handle<TaskPromise>::from_promise(*this)), [this] {
          RethrowException();
          if (!result_) throw std::logic_error("a waybill::Task ended without co_return");
          return *std::move(result_);
        }});
  }
  void return_value(ResultOf<T> result) { result_.emplace(std::move(result)); }

 private:
  std::optional<ResultOf<T>> result_;
};

// Whether `co_await Function({...})` is compiled correctly for such a parameter.
template <typename Parameter, typename Plain = std::remove_cvref_t<Parameter>>
constexpr bool IsSafeTaskParameter() {
  if constexpr (kAwaitedTemporariesAreSafe || std::is_same_v<Parameter, Plain&>) {
    return true;
  } else {
    return !std::is_aggregate_v<Plain> || std::is_trivially_destructible_v<Plain>;
  }
}

}  // namespace internal
}  // namespace waybill

template <typename T>
struct std::coroutine_traits<waybill::Task<T>> {
  using promise_type = waybill::internal::TaskPromise<T>;
};

// The first parameter is the workflow, or the object of a member function.
template <typename T, typename First, typename... Rest>
struct std::coroutine_traits<waybill::Task<T>, First, Rest...> {
  static_assert((waybill::internal::IsSafeTaskParameter<Rest>() && ...),
                "g++ 12 destroys a temporary struct twice inside co_await: give this parameter's type a "
                "constructor, or pass it by pointer");
  using promise_type = waybill::internal::TaskPromise<T>;
};
