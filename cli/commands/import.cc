#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/values.h"
#include "import/dotnetmq.h"

namespace waybill::cli::import_command {
namespace {

constexpr Option<std::string> kFile{"FILE", ReadNonEmpty, "DotNetMQ's MDSSettings.xml"};

absl::Status Run(const Arguments& arguments) {
  absl::StatusOr<dotnetmq::Imported> imported = dotnetmq::Import(arguments.Get(kFile));
  if (!imported.ok()) return imported.status();
  Warn(imported->warnings);
  // Print() ends the last line.
  imported->toml.pop_back();
  Print(imported->toml);
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "import",
          .summary =
              "Print DotNetMQ's settings as a broker's configuration, and warn of what does not carry over",
          .examples = {"waybill import MDSSettings.xml > waybill.toml"},
          .parameters = {Required(kFile)},
          .run = Run};
}

}  // namespace waybill::cli::import_command
