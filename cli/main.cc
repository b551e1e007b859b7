#include <csignal>

#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "cli/completion.h"
#include "cli/failure.h"
#include "cli/log.h"
#include "cli/output.h"

namespace waybill::cli {
namespace {

Command Program() {
  return {
      .name = "waybill",
      .summary = "Waybill: remote method calls that cannot get lost",
      .examples = {"waybill broker &", "waybill send Inbox hello", "waybill receive Inbox --count 1",
                   "waybill call --help"},
      .subcommands = {
          broker_command::Definition(),       gen_command::Definition(),       new_command::Definition(),
          call_command::Definition(),         send_command::Definition(),      receive_command::Definition(),
          publish_command::Definition(),      watch_command::Definition(),     result_command::Definition(),
          stream_command::Definition(),       cancel_command::Definition(),    trace_command::Definition(),
          find_command::Definition(),         status_command::Definition(),    app_command::Definition(),
          schema_command::Definition(),       node_command::Definition(),      route_command::Definition(),
          partition_command::Definition(),    queue_command::Definition(),     dead_command::Definition(),
          state_command::Definition(),        saga_command::Definition(),      workflow_command::Definition(),
          schedule_command::Definition(),     backup_command::Definition(),    restore_command::Definition(),
          repair_command::Definition(),       certs_command::Definition(),     cluster_command::Definition(),
          import_command::Definition(),       connector_command::Definition(), bench_command::Definition(),
          bench_service_command::Definition()}};
}

absl::Status Dispatch(int argc, char** argv) {
  // packaging/waybill.bash passes a half-typed command line, which the parser would refuse.
  if (argc < 2 || argv[1] != std::string_view("--complete"))
    return RunCommandLine(Program(), WAYBILL_VERSION, argc, argv);
  for (const std::string& completion :
       Completions(Program(), std::vector<std::string>(argv + 2, argv + argc)))
    Print(completion);
  return absl::OkStatus();
}

ExitCode Main(int argc, char** argv) {
  // Without the signal, a closed pipe is an ordinary write error, and the client still closes its session.
  std::signal(SIGPIPE, SIG_IGN);
  QuietenLibraries();
  absl::Status status = Dispatch(argc, argv);
  status.Update(Flush());
  if (!status.ok()) Explain(status);
  return ExitCodeOf(status);
}

}  // namespace
}  // namespace waybill::cli

int main(int argc, char** argv) { return static_cast<int>(waybill::cli::Main(argc, argv)); }
