// The templates behind waybill::Workflow, which add types to the library's untyped operations. Nothing here
// is for direct use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "waybill/method.h"
#include "waybill/responder.h"
#include "waybill/step.h"
#include "waybill/task.h"

namespace waybill::internal {

class WorkflowRun;

struct TypedRequest {
  std::string_view method;
  const google::protobuf::Message* message = nullptr;
  std::string key;
  std::string tenant;
};

template <typename Req, typename Resp>
TypedRequest TypedRequestOf(const Method<Req, Resp>& rpc, const Req& request) {
  return {rpc.name, &request, rpc.key_of == nullptr ? std::string() : rpc.key_of(request),
          rpc.tenant_of == nullptr ? std::string() : rpc.tenant_of(request)};
}

template <typename T>
RawResult EncodeTaskResult(const ResultOf<T>& result) {
  if constexpr (std::is_same_v<T, std::string>) {
    return result;
  } else {
    return EncodeResult(result);
  }
}

// Steps.

const RawResult& ResultOfStep(const Operation& step);

template <typename T>
Task<T> StepTask(OperationPtr step) {
  const Operation* ended = step.get();
  return Task<T>(
      TypedOperation<ResultOf<T>>{std::move(step), [ended] { return Decode<T>(ResultOfStep(*ended)); }});
}

// The T of the Task<T> that a Run() gives, for what its function returns.
template <typename Returned>
struct StepValue {
  static_assert(std::is_base_of_v<google::protobuf::Message, Returned> ||
                    std::is_same_v<Returned, std::string>,
                "the function of a Run() must return an absl::Status, or a protobuf message or std::string, "
                "which may be in an absl::StatusOr");
  using Type = Returned;
};
template <typename T>
struct StepValue<absl::StatusOr<T>> : StepValue<T> {};
template <>
struct StepValue<absl::Status> : StepValue<google::protobuf::Empty> {};

struct StepFunction {
  std::function<RawResult(Step&)> call;
  // Null for a std::string.
  const google::protobuf::Descriptor* result_type = nullptr;
};

template <typename T, typename Function>
StepFunction UntypedStep(Function function) {
  StepFunction untyped;
  untyped.call = [function = std::move(function)](Step& step) mutable {
    return EncodeTaskResult<T>(function(step));
  };
  if constexpr (!std::is_same_v<T, std::string>) untyped.result_type = T::descriptor();
  return untyped;
}

// Groups.

enum class GroupKind : uint8_t { kAll, kAny };
OperationPtr NewGroup(GroupKind kind, std::vector<OperationPtr> members);
// The index of the member of an Any that ended first.
size_t WinnerOf(const Operation& group);

template <typename... Results>
OperationPtr GroupOf(GroupKind kind, TypedOperation<Results>&... members) {
  std::vector<OperationPtr> untyped;
  (untyped.push_back(std::move(members.operation)), ...);
  return NewGroup(kind, std::move(untyped));
}

// Appends to `takers` how to get each member's result.
template <typename T>
OperationPtr GroupOf(GroupKind kind, std::vector<Task<T>>& members,
                     std::vector<std::function<ResultOf<T>()>>& takers) {
  std::vector<OperationPtr> untyped;
  for (Task<T>& member : members) {
    TypedOperation<ResultOf<T>> typed = Unwrap(member);
    untyped.push_back(std::move(typed.operation));
    takers.push_back(std::move(typed.take_result));
  }
  return NewGroup(kind, std::move(untyped));
}

template <typename... Results>
Awaitable<std::tuple<Results...>> AllOf(TypedOperation<Results>... members) {
  using Tuple = std::tuple<Results...>;
  OperationPtr group = GroupOf(GroupKind::kAll, members...);
  return Awaitable<Tuple>(
      {std::move(group), [... takers = std::move(members.take_result)] { return Tuple{takers()...}; }});
}

template <typename T>
Awaitable<std::vector<ResultOf<T>>> AllOf(std::vector<Task<T>>& members) {
  std::vector<std::function<ResultOf<T>()>> takers;
  OperationPtr group = GroupOf(GroupKind::kAll, members, takers);
  return Awaitable<std::vector<ResultOf<T>>>({std::move(group), [takers = std::move(takers)] {
                                                std::vector<ResultOf<T>> results;
                                                results.reserve(takers.size());
                                                for (const auto& take : takers) results.push_back(take());
                                                return results;
                                              }});
}

// `takers` has an entry for each member. With no member it has one, which gives the result.
template <typename Result>
Awaitable<Result> FirstOf(OperationPtr group, std::vector<std::function<Result()>> takers) {
  const Operation* ended = group.get();
  return Awaitable<Result>(
      {std::move(group), [ended, takers = std::move(takers)] { return takers[WinnerOf(*ended)](); }});
}

template <typename Variant, size_t kIndex, typename Result>
std::function<Variant()> AsAlternative(std::function<Result()> take) {
  return [take = std::move(take)] { return Variant(std::in_place_index<kIndex>, take()); };
}

template <size_t... kIndexes, typename... Results>
Awaitable<std::variant<Results...>> AnyOf(std::index_sequence<kIndexes...>,
                                          TypedOperation<Results>... members) {
  using Variant = std::variant<Results...>;
  OperationPtr group = GroupOf(GroupKind::kAny, members...);
  return FirstOf<Variant>(std::move(group),
                          {AsAlternative<Variant, kIndexes>(std::move(members.take_result))...});
}

template <typename T>
Awaitable<std::pair<size_t, ResultOf<T>>> AnyOf(std::vector<Task<T>>& members) {
  using Pair = std::pair<size_t, ResultOf<T>>;
  std::vector<std::function<ResultOf<T>()>> takers;
  OperationPtr group = GroupOf(GroupKind::kAny, members, takers);
  if (takers.empty())
    takers.emplace_back([] { return absl::InvalidArgumentError("Any() was given no task"); });
  std::vector<std::function<Pair()>> indexed;
  indexed.reserve(takers.size());
  for (size_t index = 0; index < takers.size(); ++index)
    indexed.emplace_back([index, take = std::move(takers[index])] { return Pair(index, take()); });
  return FirstOf<Pair>(std::move(group), std::move(indexed));
}

}  // namespace waybill::internal
