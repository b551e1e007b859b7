// Code that g++ 12 would miscompile, or that no journal could replay. See refused_code_test.sh.
#include <coroutine>
#include <string>

#include "google/protobuf/wrappers.pb.h"
#include "waybill/workflow.h"

// clang-format off
using Text = google::protobuf::StringValue;
using waybill::Step;
using waybill::Task;
using waybill::Workflow;

constexpr waybill::Method<Text, Text> kEcho{"test.Echo/Echo"};
constexpr waybill::Method<Text, google::protobuf::Empty> kNoSignal{"test.Echo/Note"};
waybill::Call<Text> StartEcho(const waybill::CallOptions& options = {});

Task<Text> TemporaryOptions(Workflow& flow, Text text) {
  co_return co_await flow.Call("Echo", kEcho, text, {.key = "x"});  // Refused: name them first
}

Task<std::string> CaptureByValue(Workflow& flow, std::string name) {
  co_return co_await flow.Run("step", [name](Step&) { return name; });  // Refused: capture by reference
}

Task<> StructParameter(Workflow&, const waybill::CallOptions& = {}) { co_return absl::OkStatus(); }  // Refused: a constructor

Task<Text> AwaitsWhatIsNotJournalled(Workflow&) {
  waybill::Call<Text> call = StartEcho();
  co_return co_await call;  // Refused: await_transform
}

Task<Text> AwaitsAnOrdinaryMethod(Workflow& flow) {
  co_return co_await flow.Signal(kNoSignal);  // Refused: SignalMethod
}

Task<int> ResultWithoutEncoding(Workflow& flow) {
  co_return co_await flow.Run("step", [](Step&) { return 1; });  // Refused: must return an absl::Status
}

struct Ordinary {
  struct promise_type {
    Ordinary get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

Ordinary TemporaryCall() {
  const absl::StatusOr<Text> text = co_await StartEcho();  // Refused: name the call first
}
