#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/client_options.h"
#include "waybill/method.h"
#include "waybill/step.h"
#include "waybill/task.h"
#include "waybill/workflow_operations.h"

namespace waybill {

// A method with (waybill.method).signal, as generated code declares it.
template <typename Request>
struct SignalMethod : Method<Request, google::protobuf::Empty> {};

// What a workflow's coroutine acts through. One for each run.
//
// After a crash or a deploy the coroutine starts again from its top, and each step that is in the run's
// journal gives its recorded result. So the code must take the same steps each time: it may depend only on
// its input and on what this class gives it. All other work belongs in Run(). Code that no longer matches the
// journal holds the run, and so does a misuse such as a Send() to a malformed address.
//
// Use it only from the coroutine and the Tasks that it awaits, not from the function of a Run().
//
//   waybill::Task<Receipt> Ship(waybill::Workflow& flow, Order order) override {
//     flow.Undo("Stock", StockMethods::kRelease, order.items());
//     absl::StatusOr<Reservation> held = co_await flow.Call("Stock", StockMethods::kReserve, order.items());
//     if (!held.ok()) co_return held.status();
//     co_return co_await flow.Run("charge", [&](waybill::Step& step) { return Charge(order, step.id()); });
//   }
class Workflow {
 public:
  explicit Workflow(internal::WorkflowRun& run) : run_(run) {}
  Workflow(const Workflow&) = delete;
  Workflow& operator=(const Workflow&) = delete;

  const std::string& key() const;
  // True once the run has been told to cancel. The await that is open then, or else the next, gives
  // CANCELLED. Later ones work as usual, so that the workflow can clean up.
  bool cancelled() const;

  // Calls a method exactly once, as a persistent message, and gives its result. If the method is a workflow,
  // that is a child: it is cancelled with this run. The call does not inherit the run's key. After
  // `options.timeout` it is cancelled, and gives DEADLINE_EXCEEDED; by default it waits without limit.
  template <typename Req, typename Resp>
  Task<Resp> Call(const Address& to, const Method<Req, Resp>& rpc, const Req& request) {
    const CallOptions defaults;
    return Call(to, rpc, request, defaults);
  }
  template <typename Req, typename Resp>
  Task<Resp> Call(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
                  const CallOptions& options) {
    return internal::StepTask<Resp>(NewCall(to, internal::TypedRequestOf(rpc, request), options));
  }
  template <typename Req, typename Resp, bool kSafe = internal::kAwaitedTemporariesAreSafe>
  Task<Resp> Call(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
                  CallOptions&& options) {
    static_assert(kSafe, "g++ 12 destroys temporary options twice inside co_await: name them first");
    return Call(to, rpc, request, std::as_const(options));
  }

  // Gives the oldest signal of this method that no await has taken, also one that came earlier. After
  // `timeout` it gives DEADLINE_EXCEEDED.
  template <typename Req>
  Task<Req> Signal(const SignalMethod<Req>& signal, absl::Duration timeout = absl::InfiniteDuration()) {
    return internal::StepTask<Req>(NewSignal(signal.name, timeout));
  }

  // Waits until Now() + `duration`.
  Task<> Sleep(absl::Duration duration);

  // Calls `function(Step&)` at least once, and records its result: an absl::Status, or a protobuf message or
  // std::string, each also in an absl::StatusOr. Errors are retried as a handler's are, and the last one is
  // the result. The function may read the coroutine's variables, but must not change them, since a replay
  // does not call it. Functions that are awaited together can run at the same time.
  template <typename Function>
  auto Run(std::string_view name, Function&& function, const RetryPolicy& retry = {}) {
    static_assert(internal::kAwaitedTemporariesAreSafe || std::is_lvalue_reference_v<Function> ||
                      std::is_trivially_destructible_v<Function>,
                  "g++ 12 destroys a lambda's captures twice inside co_await: capture by reference, or name "
                  "the lambda first");
    using Value = typename internal::StepValue<std::decay_t<std::invoke_result_t<Function&, Step&>>>::Type;
    return internal::StepTask<Value>(
        NewRun(name, internal::UntypedStep<Value>(std::forward<Function>(function)), retry));
  }

  // Starts them all, from left to right, and gives every result once all have ended.
  template <typename... Results>
  Awaitable<std::tuple<Results...>> All(Awaitable<Results>... operations) {
    return internal::AllOf(internal::Unwrap(operations)...);
  }
  template <typename T>
  Awaitable<std::vector<ResultOf<T>>> All(std::vector<Task<T>> tasks) {
    return internal::AllOf(tasks);
  }

  // Starts them from left to right, and gives the result of the first to end; its index() tells which. The
  // others are dropped: their calls and timers are cancelled, they take no signal, and a Task among them is
  // destroyed where it waits.
  template <typename First, typename... Rest>
  Awaitable<std::variant<First, Rest...>> Any(Awaitable<First> first, Awaitable<Rest>... rest) {
    return internal::AnyOf(std::index_sequence_for<First, Rest...>(), internal::Unwrap(first),
                           internal::Unwrap(rest)...);
  }
  // The same with the index and the result as a pair. Without tasks, the result is INVALID_ARGUMENT.
  template <typename T>
  Awaitable<std::pair<size_t, ResultOf<T>>> Any(std::vector<Task<T>> tasks) {
    return internal::AnyOf(tasks);
  }

  // Notes a call that is made if the workflow returns an error; the newest goes first. It belongs to the
  // workflow's next Call() or Send() to that address: it goes where that went, withdraws it if it has not
  // run, and waits for it if it is running. Then the undo runs in any case, so its handler must cope when
  // there is nothing to undo.
  template <typename Req, typename Resp>
  void Undo(const Address& to, const Method<Req, Resp>& rpc, const Req& request) {
    NoteUndo(to, internal::TypedRequestOf(rpc, request));
  }

  // As in Context: each goes exactly once, and is not awaited.
  template <typename Req, typename Resp>
  void Send(const Address& to, const Method<Req, Resp>& rpc, const Req& request,
            const CallOptions& options = {}) {
    SendUntyped(to, internal::TypedRequestOf(rpc, request), options);
  }
  void Publish(std::string_view topic, const google::protobuf::Message& event,
               const CallOptions& options = {});

  // The broker's time when the run last went on. It does not move between two awaits.
  absl::Time Now() const;
  // A random number, which a replay gives again. Call it at most once in an expression: compilers differ in
  // the order of evaluation.
  uint64_t Random();

  // Says how far the run is, for callers and operators to read. It is cut at 1,024 bytes, and is no step, so
  // a new release may set it anywhere.
  void SetStatus(std::string_view status);

  // For changing the steps of a workflow that has runs: false in a run that passed this point before the
  // call was added, and true in any other. A run always gets the same answer for one name.
  bool Changed(std::string_view name);
  // Takes the place of Changed() once no run gets false from it. It can go once the runs that got true from
  // Changed() have ended.
  void RetireChange(std::string_view name);

  // For the workflow to return: starts it again with `input` and an empty journal. The caller goes on
  // waiting, signals that no await took are kept, and undos are forgotten. `input` must have the workflow's
  // type.
  absl::Status Restart(const google::protobuf::Message& input);

 private:
  internal::OperationPtr NewCall(const Address& to, internal::TypedRequest request,
                                 const CallOptions& options);
  internal::OperationPtr NewSignal(std::string_view signal, absl::Duration timeout);
  internal::OperationPtr NewRun(std::string_view name, internal::StepFunction function,
                                const RetryPolicy& retry);
  void NoteUndo(const Address& to, internal::TypedRequest request);
  void SendUntyped(const Address& to, internal::TypedRequest request, const CallOptions& options);

  internal::WorkflowRun& run_;
};

namespace internal {

// What a skeleton registers for a workflow method.
struct WorkflowDefinition {
  struct TypedMethod {
    std::string_view name;
    const google::protobuf::Message* prototype = nullptr;
  };

  // The prototype of a signal's request, or null.
  const google::protobuf::Message* FindSignal(std::string_view name) const;

  TypedMethod start;
  std::vector<TypedMethod> signals;
  std::function<TypedOperation<RawResult>(Workflow&, google::protobuf::Message& input)> create;
};

// `handler` is called as handler(Workflow&, Request) and returns a Task<Response>.
template <typename Request, typename Response, typename Handler, typename... Signals>
std::shared_ptr<const WorkflowDefinition> DefineWorkflow(const Method<Request, Response>& rpc,
                                                         Handler handler,
                                                         const SignalMethod<Signals>&... signals) {
  auto definition = std::make_shared<WorkflowDefinition>();
  definition->start = {rpc.name, &Request::default_instance()};
  definition->signals = {{signals.name, &Signals::default_instance()}...};
  definition->create = [handler = std::move(handler)](Workflow& flow, google::protobuf::Message& input) {
    Task<Response> task = handler(flow, std::move(static_cast<Request&>(input)));
    TypedOperation<ResultOf<Response>> typed = Unwrap(task);
    return TypedOperation<RawResult>{std::move(typed.operation), [take = std::move(typed.take_result)] {
                                       return EncodeTaskResult<Response>(take());
                                     }};
  };
  return definition;
}

}  // namespace internal
}  // namespace waybill
