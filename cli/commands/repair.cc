#include "broker/tools/repair/repair.h"

#include <sys/stat.h>

#include <string>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"

namespace waybill::cli::repair_command {
namespace {

constexpr Option<std::string> kData{"--data DIR", ReadNonEmpty,
                                    "The damaged data folder, which is not changed"};
constexpr Option<std::string> kTo{"--to DIR", ReadNonEmpty,
                                  "The new folder (default: the damaged one's name with .repaired)"};
constexpr Option<std::string> kNodeName{"--node NAME", ReadNonEmpty,
                                        "The node's name, if the store has lost it"};
constexpr Switch kIncludeOlderValues{
    "--include-older-values",
    "Use older values for lost ones: ended messages may run again, and state and settings may go back"};

absl::Status Run(const Arguments& arguments) {
  repair::Options options{.source = arguments.Get(kData),
                          .include_older_values = arguments.Has(kIncludeOlderValues)};
  if (arguments.Has(kTo)) options.target = arguments.Get(kTo);
  if (arguments.Has(kNodeName)) options.node = arguments.Get(kNodeName);
  // Only its owner may read the new store, as after a restore.
  ::umask(S_IRWXG | S_IRWXO);
  const absl::StatusOr<repair::Report> report = repair::Repair(options);
  if (!report.ok()) return report.status();
  if (arguments.Has(kJson)) {
    Print(repair::ReportJson(*report));
  } else {
    for (const std::string& line : repair::ReportLines(*report)) Print(line);
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "repair",
          .summary = "Save what is left of a damaged data folder into a new one",
          .examples = {"waybill repair --data /var/lib/waybill",
                       "waybill repair --data /var/lib/waybill --to /mnt/spare/waybill"},
          .parameters = {Required(kData), kTo, kNodeName, kIncludeOlderValues, kJson},
          .run = Run};
}

}  // namespace waybill::cli::repair_command
