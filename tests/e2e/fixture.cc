#include "tests/e2e/fixture.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_split.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"

namespace waybill::e2e_test {
namespace {

namespace pb = google::protobuf;
using ::testing::Field;

const pb::Value* Member(const pb::Value& value, const std::string& name) {
  if (value.has_list_value()) {
    const int index = std::stoi(name);
    return index < value.list_value().values_size() ? &value.list_value().values(index) : nullptr;
  }
  const auto found = value.struct_value().fields().find(name);
  return found == value.struct_value().fields().end() ? nullptr : &found->second;
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

}  // namespace

::testing::Matcher<Finished> Prints(const ::testing::Matcher<std::string>& out) {
  return AllOf(Field("exit_code", &Finished::exit_code, 0), Field("out", &Finished::out, out));
}

::testing::Matcher<Finished> Fails(int exit_code, const std::string& error) {
  return AllOf(Field("exit_code", &Finished::exit_code, exit_code), Field("out", &Finished::out, IsEmpty()),
               Field("err", &Finished::err, HasSubstr(error)));
}

std::string JsonAt(const std::string& json, std::string_view path) {
  pb::Value whole;
  if (!pb::util::JsonStringToMessage(json, &whole).ok()) throw std::runtime_error("not JSON: " + json);
  const pb::Value* value = &whole;
  for (const absl::string_view name : absl::StrSplit(std::string(path), '.')) {
    value = Member(*value, std::string(name));
    if (value == nullptr) return "(absent)";
  }
  if (value->has_string_value()) return value->string_value();
  std::string text;
  if (!pb::util::MessageToJsonString(*value, &text).ok()) throw std::runtime_error("not JSON: " + json);
  return text;
}

std::string OnlyLine(const Finished& finished) {
  const std::vector<std::string> lines = Lines(finished.out);
  if (finished.exit_code != 0 || lines.size() != 1)
    throw std::runtime_error(::testing::PrintToString(finished));
  return lines.front();
}

::testing::AssertionResult EventuallyPrints(const BrokerProcess& broker,
                                            const std::vector<std::string>& arguments,
                                            const std::string& regex) {
  const ::testing::Matcher<Finished> wanted = Prints(ContainsRegex(regex));
  Finished last;
  if (Eventually([&] { return wanted.Matches(last = broker.Cli(arguments)); }))
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the last run: " << last;
}

Finished BrokerTest::Cli(std::vector<std::string> arguments, std::string_view input) const {
  return broker_.Cli(std::move(arguments), input);
}

std::string BrokerTest::CliLine(std::vector<std::string> arguments, std::string_view input) const {
  return OnlyLine(Cli(std::move(arguments), input));
}

Finished BrokerTest::RunProgram(std::vector<std::string> command) const {
  command.front() = ProgramPath(command.front());
  return test_support::RunToEnd(std::move(command), {}, broker_.process_options());
}

std::unique_ptr<Process> BrokerTest::StartProgram(std::vector<std::string> command) const {
  command.front() = ProgramPath(command.front());
  return std::make_unique<Process>(std::move(command), broker_.process_options());
}

std::unique_ptr<Process> BrokerTest::StartWorker() const {
  const uint32_t before = StatusOf("Worker").instances();
  std::unique_ptr<Process> worker = StartProgram({"e2e_worker"});
  if (!Eventually([&] { return StatusOf("Worker").instances() > before; })) {
    throw std::runtime_error("the worker did not start: " + worker->err());
  }
  return worker;
}

Client BrokerTest::Connect(std::string_view application, ClientOptions options) const {
  if (options.broker.empty()) options.broker = broker_.address();
  options.connect_timeout = absl::FromChrono(test_support::kPatience);
  return ValueOrThrow(Client::Connect(application, options));
}

admin::ApplicationStatus BrokerTest::StatusOf(std::string_view application) const {
  admin::Request request;
  request.mutable_status();
  const admin::Response response = ValueOrThrow(Admin(Connect("Test")).Ask(request));
  for (const admin::ApplicationStatus& status : response.status().applications()) {
    if (status.settings().name() == application) return status;
  }
  return {};
}

std::string BrokerTest::StateOf(const std::string& id) const {
  return JsonAt(CliLine({"trace", id, "--json"}), "state");
}

}  // namespace waybill::e2e_test
