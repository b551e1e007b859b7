// `waybill broker` with a wall clock that is behind. The timers in a store that it writes are due on any
// machine that opens the store later.
#include <chrono>
#include <csignal>
#include <cstdint>
#include <iostream>

#include "absl/strings/numbers.h"
#include "cli/log.h"
#include "cli/serving.h"
#include "cli/signals.h"

namespace {

waybill::core::Now ClocksBehindBy(std::chrono::seconds behind) {
  const auto millis = [](auto time) {
    return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
  };
  return {.wall = millis(std::chrono::system_clock::now() - behind),
          .steady = millis(std::chrono::steady_clock::now())};
}

int Fail(const absl::Status& why) {
  std::cerr << why.message() << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  int64_t seconds = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[2], &seconds))
    return Fail(absl::InvalidArgumentError("usage: past_broker CONFIG_FILE SECONDS_BEHIND"));
  std::signal(SIGPIPE, SIG_IGN);
  waybill::cli::QuietenLibraries();
  const waybill::cli::SignalQueue signals{SIGTERM};
  const absl::StatusOr<waybill::config::Config> config = waybill::config::Load(argv[1]);
  if (!config.ok()) return Fail(config.status());
  const auto serving = waybill::cli::Serving::Start(
      *config, [seconds] { return ClocksBehindBy(std::chrono::seconds(seconds)); });
  if (!serving.ok()) return Fail(serving.status());
  signals.Next();
}
