#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <optional>
#include <ostream>
#include <stdexcept>

#include "tests/support/eventually.h"

namespace waybill::test_support {
namespace {

constexpr int kCannotRun = 127;
constexpr int kSignalled = 128;

// All that the child needs, made beforehand: between fork and exec it must not allocate.
struct Launch {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const char* directory;
  std::array<int, 3> streams;
};

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.push_back(std::string(name).append("=").append(value));
  return entries;
}

pid_t Spawn(const Launch& launch) {
  const pid_t test = getpid();
  if (const pid_t child = fork(); child != 0) return child;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != test) _exit(kCannotRun);
  for (int number = 0; number < std::ssize(launch.streams); ++number) dup2(launch.streams[number], number);
  if (*launch.directory == '\0' || chdir(launch.directory) == 0) {
    execve(launch.arguments[0], launch.arguments.data(), launch.environment.data());
  }
  _exit(kCannotRun);
}

// Leaves the child a zombie, so that its id cannot pass to another process while we may still signal it.
int AwaitExit(pid_t child) {
  siginfo_t info{};
  while (waitid(P_PID, child, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  return info.si_code == CLD_EXITED ? info.si_status : kSignalled + info.si_status;
}

// Unlike a pipe, a file never makes its writer wait for a reader.
Descriptor CaptureFile() {
  Descriptor file(Checked(memfd_create("captured", MFD_CLOEXEC), "memfd_create"));
  Checked(fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string ContentOf(const Descriptor& file) {
  struct stat facts{};
  Checked(fstat(file.get(), &facts), "fstat");
  std::string content(facts.st_size, '\0');
  content.resize(Checked(pread(file.get(), content.data(), content.size(), 0), "pread"));
  return content;
}

std::optional<std::string> FindLine(std::string_view output, std::string_view text) {
  for (const std::string& line : Lines(output)) {
    if (line.find(text) != std::string::npos) return line;
  }
  return std::nullopt;
}

}  // namespace

std::string ProgramPath(std::string_view name) { return std::string(WAYBILL_BIN_DIR "/").append(name); }

Process::Process(std::vector<std::string> command, const ProcessOptions& options)
    : program_(command.at(0)), out_(CaptureFile()), err_(CaptureFile()) {
  Checked(access(program_.c_str(), X_OK), program_.c_str());
  // A socket, because writing to a pipe whose reader has gone would raise SIGPIPE in the test.
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  in_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  std::vector<std::string> environment = EnvironmentWith(options.environment);
  const Launch launch{.arguments = Pointers(command),
                      .environment = Pointers(environment),
                      .directory = options.directory.c_str(),
                      .streams = {childs_end.get(), out_.get(), err_.get()}};

  // The kernel kills the child when the thread that forked it ends, so that thread must be our own.
  std::promise<pid_t> started;
  std::promise<int> ended;
  std::future<pid_t> pid = started.get_future();
  exit_code_ = ended.get_future();
  parent_ = std::thread([&launch, started = std::move(started), ended = std::move(ended)]() mutable {
    const pid_t child = Spawn(launch);
    started.set_value(child);
    if (child > 0) ended.set_value(AwaitExit(child));
  });
  pid_ = pid.get();
  if (pid_ > 0) return;
  parent_.join();
  throw std::runtime_error("cannot fork to run " + program_);
}

Process::~Process() {
  Signal(SIGKILL);
  parent_.join();
  waitpid(pid_, nullptr, 0);
}

// A program may end without reading all of its input; its exit code tells the rest.
void Process::Write(std::string_view text) const { in_.Send(text); }

void Process::CloseInput() const { shutdown(in_.get(), SHUT_WR); }

std::string Process::out() const { return ContentOf(out_); }

std::string Process::err() const { return ContentOf(err_); }

std::string Process::AwaitLine(std::string_view text) const {
  std::optional<std::string> line;
  const bool settled = Eventually([&] {
    const bool more_may_come = running();
    line = FindLine(out(), text);
    if (!line) line = FindLine(err(), text);
    return line || !more_may_come;
  });
  if (!line) GiveUp((settled ? "ended without writing: " : "has not written: ") + std::string(text));
  return *line;
}

void Process::Signal(int signal) const { kill(pid_, signal); }

bool Process::running() const {
  return exit_code_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

int Process::Wait() const {
  if (exit_code_.wait_for(kPatience) != std::future_status::ready) GiveUp("has not ended");
  return exit_code_.get();
}

void Process::GiveUp(const std::string& what) const {
  throw std::runtime_error(program_ + " " + what + "\nstandard output:\n" + out() + "standard error:\n" +
                           err());
}

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "exit code " << finished.exit_code << "\nstandard output:\n"
                << finished.out << "standard error:\n"
                << finished.err;
}

Finished RunToEnd(std::vector<std::string> command, std::string_view input, const ProcessOptions& options) {
  const Process process(std::move(command), options);
  process.Write(input);
  process.CloseInput();
  return {.exit_code = process.Wait(), .out = process.out(), .err = process.err()};
}

std::vector<std::string> Lines(std::string_view text) {
  std::vector<std::string> lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return lines;
}

}  // namespace waybill::test_support
