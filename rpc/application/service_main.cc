// ServiceApplication::Run(): flags, signals, and the log lines of a service's process.

#include <getopt.h>
#include <semaphore.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/client/connection.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"
#include "waybill/service_application.h"

namespace waybill {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
constexpr int kMaxConcurrency = 4096;

constexpr const char* kFlags = R"(
  --broker ADDR      HOST:PORT or unix:PATH (default: $WAYBILL_BROKER, or 127.0.0.1:10905)
  --concurrency N    how many handlers run at once
  --grace DURATION   how long running handlers get after SIGTERM or SIGINT (default: 30s)
  --help             show this text
)";

struct Flags {
  bool help = false;
  absl::Duration grace = absl::Seconds(30);
};

absl::StatusOr<Flags> ParseFlags(int argc, char** argv, ClientOptions& options) {
  static constexpr std::array<option, 5> kOptions{{{"broker", required_argument, nullptr, 'b'},
                                                   {"concurrency", required_argument, nullptr, 'c'},
                                                   {"grace", required_argument, nullptr, 'g'},
                                                   {"help", no_argument, nullptr, 'h'},
                                                   {}}};
  Flags flags;
  optind = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this is main().
  for (int flag = 0; (flag = getopt_long(argc, argv, ":h", kOptions.data(), nullptr)) != -1;) {
    if (flag == 'b') {
      options.broker = optarg;
    } else if (flag == 'c') {
      if (!absl::SimpleAtoi(optarg, &options.concurrency) || options.concurrency < 1 ||
          options.concurrency > kMaxConcurrency) {
        return absl::InvalidArgumentError(
            absl::StrCat("--concurrency takes a number from 1 to ", kMaxConcurrency));
      }
    } else if (flag == 'g') {
      const absl::StatusOr<absl::Duration> grace = wire::ParseDuration(optarg);
      if (!grace.ok()) return grace.status();
      flags.grace = *grace;
    } else if (flag == 'h') {
      flags.help = true;
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat(flag == ':' ? "no value for " : "unknown flag ", wire::Quoted(argv[optind - 1])));
    }
  }
  if (optind < argc)
    return absl::InvalidArgumentError(absl::StrCat("unexpected ", wire::Quoted(argv[optind])));
  return flags;
}

// Catches SIGTERM and SIGINT once, on whichever thread they land. A second one ends the process.
class StopSignal {
 public:
  StopSignal() {
    sem_init(&raised, 0, 0);
    struct sigaction action{};
    action.sa_handler = [](int) { sem_post(&raised); };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGTERM, &action, &before_term_);
    sigaction(SIGINT, &action, &before_int_);
  }
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal() {
    sigaction(SIGTERM, &before_term_, nullptr);
    sigaction(SIGINT, &before_int_, nullptr);
  }

  static bool Await(time_t seconds) {
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += seconds;
    return sem_clockwait(&raised, CLOCK_MONOTONIC, &deadline) == 0;
  }

 private:
  static inline sem_t raised;
  struct sigaction before_term_{};
  struct sigaction before_int_{};
};

}  // namespace

int ServiceApplication::Run(int argc, char** argv) {
  const auto log = [this](absl::string_view text) { std::cerr << absl::StrCat(name_, ": ", text, "\n"); };
  const absl::StatusOr<Flags> flags = ParseFlags(argc, argv, options_);
  if (!flags.ok()) {
    log(absl::StrCat(flags.status().message(), "; see --help"));
    return kWrongUsage;
  }
  if (flags->help) {
    std::cout << "Runs an instance of the Waybill application " << name_ << ".\n" << kFlags;
    return 0;
  }

  const StopSignal stop;
  options_.connect_timeout = absl::Seconds(1);
  absl::Status status = Start();
  if (absl::IsUnavailable(status)) log(absl::StrCat(status.message(), "; waiting for it"));
  for (; absl::IsUnavailable(status); status = Start()) {
    if (StopSignal::Await(0)) return 0;
  }
  if (status.ok()) {
    log(absl::StrCat("serving on node ", client_->node()));
    while (status.ok() && !StopSignal::Await(1)) status = client_->connection_->network().closed();
    status.Update(Shutdown(flags->grace));
  }
  log(status.ok() ? "stopped" : status.message());
  return status.ok() ? 0 : kFailure;
}

}  // namespace waybill
