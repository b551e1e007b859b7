#include <utility>

#include "broker/tools/backup/create.h"
#include "broker/tools/backup/summary_text.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/signals.h"

namespace waybill::cli::backup_command {
namespace {

constexpr Option<std::string> kFolder{"DIR", ReadNonEmpty, "A new or empty folder, on this machine"};

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  CatchStopSignals();
  const auto fetch = [&](const admin::Backup& page) -> absl::StatusOr<admin::Response> {
    if (StopRequested()) return absl::CancelledError("interrupted, so there is no backup");
    admin::Request request;
    *request.mutable_backup() = page;
    return Admin(*client).Ask(Addressed(arguments, std::move(request)));
  };
  const absl::StatusOr<backup::Summary> summary = backup::Create(fetch, arguments.Get(kFolder));
  if (!summary.ok()) return summary.status();
  Print(arguments.Has(kJson) ? SummaryJson(*summary) : "backed up " + SummaryText(*summary));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "backup",
          .summary = "Copy a running node's store, as it is at one instant, into a folder",
          .examples = {"waybill backup /srv/backups/monday", "waybill backup shop-7 --node shop-7"},
          .parameters = WithAdminFlags({Required(kFolder)}),
          .run = Run};
}

}  // namespace waybill::cli::backup_command
