#include <csignal>

#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/log.h"
#include "cli/output.h"

namespace waybill::cli {
namespace {

Command Program() {
  return {.name = "waybill",
          .summary = "Waybill: remote method calls that cannot get lost",
          .examples = {"waybill broker &", "waybill send Inbox hello", "waybill receive Inbox --count 1",
                       "waybill call --help"},
          .subcommands = {BrokerCommand(),      GenCommand(),     NewCommand(),       CallCommand(),
                          SendCommand(),        ReceiveCommand(), PublishCommand(),   ResultCommand(),
                          CancelCommand(),      TraceCommand(),   FindCommand(),      StatusCommand(),
                          AppCommand(),         NodeCommand(),    RouteCommand(),     QueueCommand(),
                          DeadCommand(),        StateCommand(),   BackupCommand(),    RestoreCommand(),
                          CertsCommand(),       ImportCommand(),  ConnectorCommand(), BenchCommand(),
                          BenchServiceCommand()}};
}

ExitCode Run(int argc, char** argv) {
  // A reader that has gone is then an error like any other, and the client still says goodbye.
  std::signal(SIGPIPE, SIG_IGN);
  QuietenLibraries();
  absl::Status status = RunCommandLine(Program(), WAYBILL_VERSION, argc, argv);
  status.Update(Flush());
  if (!status.ok()) Explain(status);
  return ExitCodeOf(status);
}

}  // namespace
}  // namespace waybill::cli

int main(int argc, char** argv) { return static_cast<int>(waybill::cli::Run(argc, argv)); }
