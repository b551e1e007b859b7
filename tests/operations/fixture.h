#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::operations_test {

using test_support::BrokerProcess;
using test_support::Eventually;
using test_support::Finished;
using test_support::Lines;
using test_support::Process;
using test_support::ProgramPath;
using test_support::RunCli;
using test_support::RunToEnd;
using test_support::ScratchFolder;
using ::testing::HasSubstr;
using ::testing::Not;

inline const absl::Duration kPatience = absl::FromChrono(test_support::kPatience);

MATCHER_P(Prints, text, "") { return arg.exit_code == 0 && arg.out.find(text) != std::string::npos; }
MATCHER_P(FailsWith, text, "") {
  return arg.exit_code == 1 && arg.out.empty() && arg.err.find(text) != std::string::npos;
}

template <typename T>
T Value(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline Client Connect(const std::string& broker, const std::string& application = "Test") {
  ClientOptions options{.broker = broker};
  options.connect_timeout = options.timeout = kPatience;
  return Value(Client::Connect(application, options));
}

inline admin::NodeStatus StatusOf(const Client& client) {
  admin::Request request;
  request.mutable_status();
  return Value(Admin(client).Ask(request)).status();
}

// All zero for an application that does not exist.
inline admin::ApplicationStatus StatusOf(const Client& client, const std::string& application) {
  const admin::NodeStatus node = StatusOf(client);
  for (const admin::ApplicationStatus& status : node.applications()) {
    if (status.settings().name() == application) return status;
  }
  return {};
}

// Acknowledges the application's next message, and gives its payload.
inline std::string TakeNext(const Client& client) {
  Received message = Value(client.Receive(kPatience));
  std::string payload = message.payload();
  message.Acknowledge();
  return payload;
}

}  // namespace waybill::operations_test
