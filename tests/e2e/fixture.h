#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::e2e_test {

using test_support::BrokerProcess;
using test_support::Eventually;
using test_support::Finished;
using test_support::Lines;
using test_support::Process;
using test_support::ProgramPath;
using test_support::RunCli;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

inline constexpr const char* kWorkerProto = WAYBILL_SOURCE_DIR "/tests/e2e/worker.proto";

// Exit code 0, and this on standard output.
::testing::Matcher<Finished> Prints(const ::testing::Matcher<std::string>& out);
// This exit code, nothing on standard output, and this text on standard error.
::testing::Matcher<Finished> Fails(int exit_code, const std::string& error);

// The value at a path such as "applications.0.name": a string as it is, and anything else as JSON.
// "(absent)" if there is none. Throws unless the whole text is JSON.
std::string JsonAt(const std::string& json, std::string_view path);

// The one line that a command printed. Throws if it did anything else.
std::string OnlyLine(const Finished& finished);

// Runs a command again and again, until it succeeds and its output holds a match.
::testing::AssertionResult EventuallyPrints(const BrokerProcess& broker,
                                            const std::vector<std::string>& arguments,
                                            const std::string& regex);

// A test with a real broker.
class BrokerTest : public ::testing::Test {
 protected:
  explicit BrokerTest(std::string_view config = {}) : broker_(config) {}

  Finished Cli(std::vector<std::string> arguments, std::string_view input = {}) const;
  // The one line that a command prints. Throws if it does anything else.
  std::string CliLine(std::vector<std::string> arguments, std::string_view input = {}) const;

  // Runs one of the build's programs against this broker.
  Finished RunProgram(std::vector<std::string> command) const;
  std::unique_ptr<Process> StartProgram(std::vector<std::string> command) const;
  // Returns once the broker counts it as an instance of Worker.
  std::unique_ptr<Process> StartWorker() const;

  Client Connect(std::string_view application, ClientOptions options = {}) const;
  // All zero for an application that does not exist.
  admin::ApplicationStatus StatusOf(std::string_view application) const;
  // The state that `waybill trace` gives.
  std::string StateOf(const std::string& id) const;

  BrokerProcess broker_;
};

inline constexpr absl::Duration kWait = absl::Seconds(test_support::kPatience.count());

}  // namespace waybill::e2e_test
