#include "cli/commands/commands.h"
#include "cli/values.h"

#ifdef WAYBILL_CONNECTOR
#include <chrono>
#include <cstdlib>
#include <future>
#include <optional>
#include <thread>

#include "cli/log.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "connector/connector.h"
#endif

namespace waybill::cli::connector_command {
namespace {

constexpr Option<std::string> kConfig{"--config FILE", ReadNonEmpty, "A TOML file that says what to connect"};
constexpr Switch kCheck{"--check", "Only check the configuration"};
constexpr Switch kCreateTables{"--create-tables", "Only create the tables that are missing"};
constexpr Switch kVerbose{"--verbose", "Log a line for each message"};

#ifdef WAYBILL_CONNECTOR

using core::Severity;

// A batch can wait without end, as for a RabbitMQ that is low on disk.
constexpr std::chrono::seconds kStopGrace{10};

absl::Status SetUp(const connector::Config& config) {
  const absl::StatusOr<std::vector<std::string>> created = connector::CreateTables(config);
  if (!created.ok()) return created.status();
  for (const std::string& table : *created) Print("created " + table);
  if (created->empty()) Print("no table is missing");
  return absl::OkStatus();
}

void Serve(const connector::Config& config, bool verbose) {
  CatchStopSignals();
  std::optional<connector::Connector> running(std::in_place, config,
                                              connector::Log{.write = Log, .verbose = verbose});
  while (!StopRequested()) std::this_thread::sleep_for(kStopCheckInterval);
  const std::future<void> stopped = std::async(std::launch::async, [&] { running.reset(); });
  if (stopped.wait_for(kStopGrace) == std::future_status::ready) return Log(Severity::kInfo, "stopped");
  Log(Severity::kWarning, "stopped in the middle of a batch, which the next start sends again");
  std::_Exit(EXIT_SUCCESS);
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<connector::Config> config = connector::LoadConfig(arguments.Get(kConfig));
  if (!config.ok()) return config.status();
  if (arguments.Has(kCheck)) {
    Print("the configuration is valid");
  } else if (arguments.Has(kCreateTables)) {
    return SetUp(*config);
  } else {
    Serve(*config, arguments.Has(kVerbose));
  }
  return absl::OkStatus();
}

#else

absl::Status Run(const Arguments& /*arguments*/) {
  return absl::UnimplementedError("this program was built without the connector (WAYBILL_CONNECTOR=OFF)");
}

#endif

}  // namespace

Command Definition() {
  return {.name = "connector",
          .summary = "Move messages between tables, Waybill and RabbitMQ until SIGTERM or SIGINT",
          .examples = {"waybill connector --config connector.toml --create-tables",
                       "waybill connector --config connector.toml --verbose"},
          .parameters = {Required(kConfig), kCheck, kCreateTables, kVerbose},
          .run = Run};
}

}  // namespace waybill::cli::connector_command
