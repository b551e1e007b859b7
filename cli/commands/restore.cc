#include "broker/tools/backup/restore.h"

#include <sys/stat.h>

#include "broker/tools/backup/summary_text.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/storage.h"

namespace waybill::cli::restore_command {
namespace {

using backup::Summary;
using config::Config;

constexpr Option<std::string> kFolder{"DIR", ReadNonEmpty, "The folder that `waybill backup` wrote"};
constexpr Option<std::string> kData{"--data DIR", ReadNonEmpty, "Restore into this new or empty data folder"};
constexpr Option<std::string> kConfig{
    "--config FILE", ReadNonEmpty, "Restore into the empty store, of any kind, that a broker's file names"};
constexpr Switch kCheck{"--check", "Only check the backup"};

absl::StatusOr<Config> TargetConfig(const Arguments& arguments, const std::string& node) {
  if (arguments.Has(kData)) return Config{.settings = {.node = node}, .data = arguments.Get(kData)};
  absl::StatusOr<Config> config = config::Load(arguments.Get(kConfig), node);
  if (!config.ok()) return NoteAllButLast(config.status());
  if (config->storage == Config::Storage::kMemory)
    return absl::FailedPreconditionError("the file has storage = \"memory\", which would keep nothing");
  if (absl::Status usable = CheckStorage(*config); !usable.ok()) return usable;
  return config;
}

absl::Status RestoreIntoTarget(const Arguments& arguments, const Summary& summary) {
  const absl::StatusOr<Config> target = TargetConfig(arguments, summary.node);
  if (!target.ok()) return target.status();
  // Only its owner may read the new store, as with the backup.
  ::umask(S_IRWXG | S_IRWXO);
  const absl::StatusOr<std::unique_ptr<store::Store>> store = OpenStore(*target);
  if (!store.ok()) return store.status();
  return backup::Restore(arguments.Get(kFolder), **store).status();
}

absl::Status Run(const Arguments& arguments) {
  if (arguments.Has(kData) + arguments.Has(kConfig) + arguments.Has(kCheck) != 1)
    return UsageError("give one of --data, --config and --check");
  const absl::StatusOr<Summary> summary = backup::Verify(arguments.Get(kFolder));
  if (!summary.ok()) return summary.status();
  if (!arguments.Has(kCheck)) {
    if (absl::Status restored = RestoreIntoTarget(arguments, *summary); !restored.ok()) return restored;
  }
  const std::string verb = arguments.Has(kCheck) ? "a whole backup of " : "restored ";
  Print(arguments.Has(kJson) ? SummaryJson(*summary) : verb + SummaryText(*summary));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "restore",
          .summary = "Fill an empty store from a backup, while its broker is stopped",
          .examples = {"waybill restore /srv/backups/monday --data /var/lib/waybill",
                       "waybill restore /srv/backups/monday --config waybill.toml",
                       "waybill restore /srv/backups/monday --check"},
          .parameters = {Required(kFolder), kData, kConfig, kCheck, kJson},
          .run = Run};
}

}  // namespace waybill::cli::restore_command
