#include <sys/resource.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/config.h"
#include "broker/tools/certificates/node_check.h"
#include "cli/broker_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/log.h"
#include "cli/output.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "cli/storage.h"
#include "view/text.h"

namespace waybill::cli::broker_command {
namespace {

using config::Config;
using core::Severity;

constexpr Switch kCheck{"--check", "Only check the configuration, and whether the store needs a migration"};

absl::Status CheckServable(const Config& config) {
  absl::Status valid = config::Check(config);
  valid.Update(CheckStorage(config));
  if (!config.tls.certificate.empty())
    valid.Update(certificates::CheckNodeFiles(config.tls, config.settings.node));
  return valid;
}

void LogWarnings(const EffectiveConfig& effective) {
  for (const std::string& warning : effective.warnings) Log(Severity::kWarning, warning);
}

void Reload(const Arguments& arguments, Serving& serving) {
  if (!arguments.Has(kConfig)) return Log(Severity::kWarning, "nothing to reload: there is no --config file");
  const absl::StatusOr<EffectiveConfig> wanted = LoadWithFlags(arguments);
  absl::Status applied = wanted.ok() ? CheckServable(wanted->config) : wanted.status();
  if (applied.ok()) applied = serving.Reload(wanted->config);
  if (!applied.ok())
    return Log(Severity::kError, absl::StrCat("not reloaded, so the old settings stay: ", applied.message()));
  LogWarnings(*wanted);
  Log(Severity::kInfo, "reloaded " + arguments.Get(kConfig));
}

// Under a shell's usual limit of 1,024, connections would use up the descriptors that the store needs.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Serve(const Arguments& arguments, const Config& config) {
  if (absl::Status valid = CheckServable(config); !valid.ok()) return valid;
  RaiseDescriptorLimit();
  const SignalQueue signals{SIGHUP, SIGINT, SIGTERM};
  absl::StatusOr<std::unique_ptr<Serving>> serving = Serving::Start(config);
  if (!serving.ok()) return serving.status();
  while (signals.Next() == SIGHUP) Reload(arguments, **serving);
  serving->reset();
  Log(Severity::kInfo, "stopped");
  return absl::OkStatus();
}

// Logs the error that stops a broker with a JSON log as JSON too, since a log collector drops plain lines.
absl::Status InLogFormat(const Config& config, const absl::Status& outcome) {
  if (outcome.ok() || !config.json_log) return outcome;
  SetJsonLog(true);
  Log(Severity::kError, std::string(outcome.message()));
  return AsLogged(outcome);
}

std::string DescribeMigration(const Migration& migration) {
  return absl::StrCat(
      "the store has format 1, which the next start migrates to format 2. That is one-way: release 0.1 "
      "cannot "
      "open it afterwards, so upgrade standbys first. It needs ",
      view::SizeText(migration.needed_bytes),
      migration.free_bytes ? ", and " + view::SizeText(*migration.free_bytes) + " are free"
                           : " on the database's disk");
}

// A store that cannot be read now is no error, since this check also comes before each reload.
std::optional<Migration> FindMigrationOrWarn(const Config& config) {
  const absl::StatusOr<std::optional<Migration>> migration = FindPendingMigration(config);
  if (!migration.ok())
    Warn({absl::StrCat("cannot tell whether the store needs a migration: ", migration.status().message())});
  return migration.value_or(std::nullopt);
}

absl::Status CheckOnly(const EffectiveConfig& effective) {
  const Config& config = effective.config;
  Warn(effective.warnings);
  if (absl::Status valid = CheckServable(config); !valid.ok()) return valid;
  const std::optional<Migration> migration = FindMigrationOrWarn(config);
  if (absl::Status room = CheckRoomFor(migration.value_or(Migration())); !room.ok()) return room;
  Print(view::Printable(absl::StrCat("the configuration is valid: ", Describe(config),
                                     "; it would listen on ", absl::StrJoin(config.listen, ", "))));
  if (migration) Print(DescribeMigration(*migration));
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<EffectiveConfig> effective = LoadWithFlags(arguments);
  if (!effective.ok()) return NoteAllButLast(effective.status());
  if (arguments.Has(kCheck)) return CheckOnly(*effective);
  SetJsonLog(effective->config.json_log);
  LogWarnings(*effective);
  return InLogFormat(effective->config, Serve(arguments, effective->config));
}

}  // namespace

Command Definition() {
  return {.name = "broker",
          .summary = "Run a broker until SIGTERM or SIGINT",
          .examples = {"waybill broker", "waybill broker --node hub --data /var/lib/waybill",
                       "waybill broker --config waybill.toml --check"},
          .parameters = {kConfig, kNode, kData, Repeated(kListen), kHttp, kCheck},
          .run = Run};
}

}  // namespace waybill::cli::broker_command
