#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/text.h"

namespace waybill::cli {
namespace {

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<admin::MessageReport> report = Admin(*client).Trace(arguments.Get(kMessageId));
  if (!report.ok()) return report.status();
  Print(arguments.Has(kJson) ? ReportJson(*report).ToString() : Printable(Whereabouts(*report)));
  return absl::OkStatus();
}

}  // namespace

Command TraceCommand() {
  return {.name = "trace",
          .summary = "Say where a message is and why it waits, or what became of it",
          .examples = {"waybill trace local.5f0e3c1a9b7d2e48.17",
                       "waybill trace \"$(waybill send Inbox hello)\" --json"},
          .parameters = WithClientFlags({Required(kMessageId)}),
          .run = Run};
}

}  // namespace waybill::cli
