#include "tests/support/broker_process.h"

#include <csignal>
#include <utility>

namespace waybill::test_support {
namespace {

constexpr const char* kConfigFile = "waybill.toml";

ProcessOptions OptionsFor(const ScratchFolder& folder, const LoopbackPort& broker) {
  return {.directory = folder.path(), .environment = {{"WAYBILL_BROKER", broker.address()}}};
}

std::vector<std::string> Waybill(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), ProgramPath("waybill"));
  return arguments;
}

}  // namespace

Finished RunCli(std::vector<std::string> arguments, std::string_view input) {
  const ScratchFolder folder;
  const LoopbackPort nobody;
  return RunToEnd(Waybill(std::move(arguments)), input, OptionsFor(folder, nobody));
}

BrokerProcess::BrokerProcess(std::string_view config) {
  folder_.Write(kConfigFile, config);
  Start();
}

void BrokerProcess::Start() {
  process_.emplace(
      Waybill({"broker", "--config", kConfigFile, "--listen", address(), "--http", http_address()}),
      process_options());
  process_->AwaitLine("listening on " + address());
}

void BrokerProcess::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

int BrokerProcess::Stop() {
  process_->Signal(SIGTERM);
  return process_->Wait();
}

void BrokerProcess::Reload(std::string_view config) const {
  folder_.Write(kConfigFile, config);
  process_->Signal(SIGHUP);
}

Finished BrokerProcess::Cli(std::vector<std::string> arguments, std::string_view input) const {
  return RunToEnd(Waybill(std::move(arguments)), input, process_options());
}

ProcessOptions BrokerProcess::process_options() const { return OptionsFor(folder_, port_); }

}  // namespace waybill::test_support
