// `waybill broker` with a wall clock that SIGUSR1 steps an hour forward, and SIGUSR2 an hour back.
#include <atomic>
#include <chrono>
#include <iostream>

#include "cli/log.h"
#include "cli/serving.h"
#include "cli/signals.h"

namespace {

std::atomic<int> hours_ahead = 0;

waybill::core::Now ReadClocks() {
  const auto millis = [](auto time) {
    return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
  };
  return {.wall = millis(std::chrono::system_clock::now() + std::chrono::hours(hours_ahead)),
          .steady = millis(std::chrono::steady_clock::now())};
}

int Fail(const absl::Status& why) {
  std::cerr << why.message() << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return Fail(absl::InvalidArgumentError("usage: torture_node CONFIG_FILE"));
  std::signal(SIGPIPE, SIG_IGN);
  waybill::cli::QuietenLibraries();
  const waybill::cli::SignalQueue signals{SIGTERM, SIGUSR1, SIGUSR2};
  const absl::StatusOr<waybill::config::Config> config = waybill::config::Load(argv[1]);
  if (!config.ok()) return Fail(config.status());
  const auto serving = waybill::cli::Serving::Start(*config, ReadClocks);
  if (!serving.ok()) return Fail(serving.status());
  for (int signal = signals.Next(); signal != SIGTERM; signal = signals.Next())
    hours_ahead += signal == SIGUSR1 ? 1 : -1;
}
