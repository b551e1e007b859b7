#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/loopback.h"
#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

// A test program that uses this file needs add_dependencies(TEST waybill).
namespace waybill::test_support {

// Runs `waybill ARGUMENTS...` to its end, in a scratch folder and with no broker at its default address.
Finished RunCli(std::vector<std::string> arguments, std::string_view input = {});

// A real `waybill broker` on a free loopback port, with its data in a scratch folder.
class BrokerProcess {
 public:
  // Starts it. `config` is the text of its configuration file.
  explicit BrokerProcess(std::string_view config = {});

  // Starts it again on the same port and data, and waits until it listens.
  void Start();
  // Each waits for the end. Kill() sends SIGKILL; Stop() sends SIGTERM and gives the exit code.
  void Kill();
  int Stop();

  // Replaces the configuration file and sends SIGHUP. It does not wait.
  void Reload(std::string_view config) const;

  // Runs `waybill ARGUMENTS...` against this broker, in its folder.
  Finished Cli(std::vector<std::string> arguments, std::string_view input = {}) const;
  // Makes any program run in this broker's folder, with this broker as its default.
  ProcessOptions process_options() const;

  const std::string& address() const { return port_.address(); }
  const std::string& http_address() const { return http_port_.address(); }
  // It holds waybill.toml and, unless that says otherwise, the data folder waybill-data.
  const ScratchFolder& folder() const { return folder_; }
  // The process that was started last.
  const Process& process() const { return *process_; }

 private:
  ScratchFolder folder_;
  LoopbackPort port_;
  LoopbackPort http_port_;
  std::optional<Process> process_;
};

}  // namespace waybill::test_support
