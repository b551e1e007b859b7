#include "cli/bench/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "absl/strings/str_cat.h"

namespace waybill::cli {
namespace {

constexpr int kCannotRun = 127;

// Between fork and exec nothing may allocate.
pid_t Spawn(const std::vector<char*>& command, int standard_error) {
  const pid_t parent = getpid();
  if (const pid_t child = fork(); child != 0) return child;
  // In a group of its own it misses the terminal's Ctrl-C, so the parent decides in which order things stop.
  setpgid(0, 0);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      dup2(standard_error, STDERR_FILENO) >= 0) {
    execv("/proc/self/exe", command.data());
  }
  _exit(kCannotRun);
}

std::optional<std::string> ReadLine(FILE* file) {
  std::string line;
  for (int next = std::fgetc(file); next != '\n'; next = std::fgetc(file)) {
    if (next == EOF) return std::nullopt;
    line += static_cast<char>(next);
  }
  return line;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(std::vector<std::string> arguments,
                                                                  std::string_view ready) {
  std::vector<char*> command{program_invocation_name};
  for (std::string& argument : arguments) command.push_back(argument.data());
  command.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  FILE* log = fdopen(ends[0], "r");
  const pid_t pid = log == nullptr ? -1 : Spawn(command, ends[1]);
  const int error = errno;
  close(ends[1]);
  if (pid < 0) {
    log == nullptr ? close(ends[0]) : std::fclose(log);
    return absl::ErrnoToStatus(error, "cannot start `waybill " + arguments.front() + "`");
  }
  std::unique_ptr<ChildProcess> child(new ChildProcess(pid, log));
  if (const absl::Status started = child->AwaitReady(ready); !started.ok()) {
    return absl::UnavailableError(
        absl::StrCat("`waybill ", arguments.front(), "` ended early: ", started.message()));
  }
  return child;
}

absl::Status ChildProcess::AwaitReady(std::string_view ready) {
  std::string last_words = "it gave no reason";
  while (const std::optional<std::string> line = ReadLine(log_)) {
    last_words = *line;
    const size_t found = line->find(ready);
    if (found == std::string::npos) continue;
    ready_text_ = line->substr(found + ready.size());
    // A full pipe would stall the child.
    drain_ = std::thread([this] {
      while (ReadLine(log_)) {
      }
    });
    return absl::OkStatus();
  }
  return absl::UnavailableError(last_words);
}

ChildProcess::~ChildProcess() {
  kill(pid_, SIGTERM);
  waitpid(pid_, nullptr, 0);
  if (drain_.joinable()) drain_.join();
  std::fclose(log_);
}

}  // namespace waybill::cli
