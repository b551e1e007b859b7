// A workflow made of the forms that compilers treat differently. Every call echoes its request.
#include "tests/coroutines/portable_workflow.h"

#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/wrappers.pb.h"
#include "waybill/workflow.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace waybill::test_support {
namespace {

using Text = google::protobuf::StringValue;

constexpr Method<Text, Text> kMain{"test.Portable/Main"};
constexpr Method<Text, Text> kEcho{"test.Echo/Echo"};
constexpr SignalMethod<Text> kNote{{"test.Portable/Note"}};

// Too long for a string's inner buffer, so that destroying it twice is noticed.
std::string Long(const std::string& name) { return name + std::string(40, '.'); }

Text TextOf(const std::string& name) {
  Text text;
  text.set_value(Long(name));
  return text;
}

// g++ 12 misplaces the frame of a coroutine that has no local variable and awaits in a condition.
Task<> AwaitInCondition(Workflow& flow, std::string name) {
  if (!(co_await flow.Call(name, kEcho, TextOf(name))).ok()) co_return absl::InternalError(name);
  co_return absl::OkStatus();
}

Task<> AwaitInLoopCondition(Workflow& flow) {
  while (!(co_await flow.Sleep(absl::Hours(1))).ok()) {
  }
  co_return absl::OkStatus();
}

Task<> ArgumentsInOrder(Workflow& flow) {
  auto [first, second, third] =
      co_await flow.All(flow.Call("First", kEcho, TextOf("first")), AwaitInCondition(flow, "Second"),
                        flow.Call("Third", kEcho, TextOf("third")));
  if (first.value().value() != Long("first") || !second.ok() || third.value().value() != Long("third"))
    co_return absl::InternalError("All() has mixed up its results");
  const auto winner = co_await flow.Any(flow.Signal(kNote, absl::Hours(1)), AwaitInCondition(flow, "Dropped"),
                                        flow.Call("Newest", kEcho, TextOf("newest")));
  if (winner.index() != 2) co_return absl::InternalError("Any() has the wrong winner");
  co_return absl::OkStatus();
}

Task<Text> Main(Workflow& flow, Text input) {
  absl::Status status = co_await ArgumentsInOrder(flow);
  status.Update(co_await AwaitInLoopCondition(flow));
  const CallOptions options{.key = Long("key"), .timeout = absl::InfiniteDuration()};
  status.Update((co_await flow.Call(Long("Keyed"), kEcho, input, options)).status());

  const auto named = [input](Step&) { return input; };
  std::vector<Task<Text>> steps;
  steps.push_back(flow.Run(Long("named"), named));
  steps.push_back(flow.Signal(kNote));
  for (const absl::StatusOr<Text>& result : co_await flow.All(std::move(steps)))
    status.Update(result.status());
  if (!status.ok()) co_return status;
  co_return co_await flow.Run(Long("last"), [&](Step&) { return input; }, {.attempts = 3});
}

class Portable final : public Service {
 public:
  Portable() : Service("test.Portable", "") { ServeWorkflow(internal::DefineWorkflow(kMain, Main, kNote)); }
};

}  // namespace

const Service& PortableService() {
  static const Portable portable;
  return portable;
}

}  // namespace waybill::test_support
// NOLINTEND(performance-unnecessary-value-param)
