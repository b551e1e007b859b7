#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/torture/require.h"

namespace torture {

// A child process that only a fault may end. For one thread.
class RestartableProcess {
 public:
  explicit RestartableProcess(std::vector<std::string> command, support::ProcessOptions options = {})
      : command_(std::move(command)), options_(std::move(options)) {}

  // Kills it and starts it again. Throws if it had ended by itself.
  void Restart() {
    Require(process_->running(), command_[1] + " has ended by itself:\n" + process_->err());
    process_.emplace(command_, options_);
  }

 private:
  const std::vector<std::string> command_;
  const support::ProcessOptions options_;
  std::optional<support::Process> process_{std::in_place, command_, options_};
};

}  // namespace torture
