#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::cli {

// This same program as a child process. It is stopped when this is destroyed, and killed if the thread
// that started it dies.
class ChildProcess {
 public:
  // Waits until the child writes `ready` to standard error. If it ends first, the error holds its last line.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(std::vector<std::string> arguments,
                                                             std::string_view ready);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // The rest of the line that held `ready`.
  const std::string& ready_text() const { return ready_text_; }

 private:
  ChildProcess(pid_t pid, FILE* log) : pid_(pid), log_(log) {}
  absl::Status AwaitReady(std::string_view ready);

  const pid_t pid_;
  FILE* const log_;
  std::string ready_text_;
  std::thread drain_;
};

}  // namespace waybill::cli
