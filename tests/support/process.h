#pragma once

#include <sys/types.h>

#include <future>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/support/descriptor.h"

namespace waybill::test_support {

struct ProcessOptions {
  // By default the test's own.
  std::string directory{};
  // Added to the test's own.
  std::map<std::string, std::string> environment{};
};

// The path of one of the build's programs, such as "waybill".
std::string ProgramPath(std::string_view name);

// A child process with its output captured. It is killed when this is destroyed, and when the test dies.
// A wait that cannot succeed throws std::runtime_error, with what the process wrote.
class Process {
 public:
  // `command` starts with the program's path. No shell takes part.
  explicit Process(std::vector<std::string> command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Standard input stays open until CloseInput().
  void Write(std::string_view text) const;
  void CloseInput() const;

  // All that it has written to standard output, and to standard error.
  std::string out() const;
  std::string err() const;

  // Waits for a whole line that holds `text`, on either stream, and gives the first such line.
  std::string AwaitLine(std::string_view text) const;

  void Signal(int signal) const;
  bool running() const;
  // Waits for the end, and gives the exit code or, as a shell does, 128 plus the signal.
  int Wait() const;

  pid_t pid() const { return pid_; }

 private:
  [[noreturn]] void GiveUp(const std::string& what) const;

  std::string program_;
  Descriptor in_;
  Descriptor out_;
  Descriptor err_;
  pid_t pid_ = 0;
  std::shared_future<int> exit_code_;
  std::thread parent_;
};

// What a process left behind.
struct Finished {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// For GoogleTest's messages.
std::ostream& operator<<(std::ostream& stream, const Finished& finished);

// Runs a command to its end, with `input` as all of its standard input.
Finished RunToEnd(std::vector<std::string> command, std::string_view input = {},
                  const ProcessOptions& options = {});

// The lines of a text, without their ends. A last line that has no end yet is left out.
std::vector<std::string> Lines(std::string_view text);

}  // namespace waybill::test_support
