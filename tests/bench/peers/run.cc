#include "tests/bench/peers/run.h"

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/bench/peers/peer.h"
#include "tests/support/process.h"

namespace waybill::peers {
namespace {

double MachineSeconds() {
  std::ifstream stat("/proc/stat");
  std::string label;
  double user = 0, nice = 0, system = 0, idle = 0, waiting = 0, interrupts = 0, soft_interrupts = 0;
  stat >> label >> user >> nice >> system >> idle >> waiting >> interrupts >> soft_interrupts;
  return (user + nice + system + interrupts + soft_interrupts) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// The CPU time of the process's threads whose names start with `prefix`.
double ThreadSeconds(pid_t process, std::string_view prefix) {
  double total = 0;
  for (const auto& thread : std::filesystem::directory_iterator(absl::StrCat("/proc/", process, "/task"))) {
    std::string name;
    double nanoseconds = 0;
    std::ifstream(thread.path() / "comm") >> name;
    std::ifstream(thread.path() / "schedstat") >> nanoseconds;
    if (name.starts_with(prefix)) total += nanoseconds / 1e9;
  }
  return total;
}

double LoopSeconds(pid_t broker) {
  const double seconds = ThreadSeconds(broker, "wb-loop");
  Require(seconds > 0, "/proc shows no CPU time for the broker's thread wb-loop");
  return seconds;
}

// The broker's compactions count for the run that has caused them, and must not slow the next system.
void AwaitIdleBroker(pid_t broker) {
  constexpr std::chrono::milliseconds kInterval{200};
  constexpr double kIdleSeconds = 0.01;
  constexpr int kMaxIntervals = 50;
  for (int interval = 0; interval < kMaxIntervals; ++interval) {
    const double before = ThreadSeconds(broker, "");
    std::this_thread::sleep_for(kInterval);
    if (ThreadSeconds(broker, "") - before < kIdleSeconds) return;
  }
  std::cerr << "contest: the broker is still busy, which may slow the next run\n";
}

}  // namespace

std::string OutputOf(const Words& command) {
  const test_support::Finished run = test_support::RunToEnd(command);
  Require(run.exit_code == 0, absl::StrCat(absl::StrJoin(command, " "), " has failed: ", run.err).c_str());
  return run.out;
}

Run::Run(std::string workload, std::string system, pid_t broker)
    : workload_(std::move(workload)), system_(std::move(system)), broker_(broker) {
  sync();
  RestartCounting();
}

void Run::RestartCounting() {
  machine_seconds_ = MachineSeconds();
  loop_seconds_ = LoopSeconds(broker_);
}

void Run::Finish(const std::string& result) const {
  AwaitIdleBroker(broker_);
  std::string line = absl::StrCat(R"({"workload":")", workload_, R"(","system":")", system_,
                                  R"(","cpu_seconds":)", MachineSeconds() - machine_seconds_);
  if (system_.starts_with("Waybill"))
    absl::StrAppend(&line, R"(,"loop_seconds":)", LoopSeconds(broker_) - loop_seconds_);
  absl::StrAppend(&line, R"(,"result":)", absl::StripAsciiWhitespace(result), "}\n");
  std::cout << line << std::flush;
}

}  // namespace waybill::peers
