#include <sys/resource.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/config.h"
#include "broker/config/listen_address.h"
#include "broker/tools/certificates/node_check.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/log.h"
#include "cli/output.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "cli/storage.h"
#include "cli/values.h"
#include "view/text.h"

namespace waybill::cli::broker_command {
namespace {

using config::Config;
using core::Severity;

constexpr Option<std::string> kConfig{"--config FILE", ReadNonEmpty,
                                      "A TOML file, read again on SIGHUP. Flags override it"};
constexpr Option<std::string> kNode{"--node NAME", ReadNode, "This node's name (default: local)"};
constexpr Option<std::string> kData{"--data DIR", ReadNonEmpty,
                                    "Where messages are kept (default: waybill-data)"};
constexpr Option<std::string> kListen{"--listen ADDR", ReadEndpoint,
                                      "HOST:PORT or unix:PATH; port 0 picks a free one (default: this node's "
                                      "address in the file, or 127.0.0.1:10905)"};
constexpr Option<std::string> kHttp{
    "--http ADDR", config::ReadHttpAddress,
    "HOST:PORT for the console and the HTTP API, or off (default: 127.0.0.1:10906)"};
constexpr Switch kCheck{"--check", "Only check the configuration"};

absl::StatusOr<Config> Configure(const Arguments& arguments) {
  const std::string node = arguments.Has(kNode) ? arguments.Get(kNode) : "";
  absl::StatusOr<Config> config =
      arguments.Has(kConfig) ? config::Load(arguments.Get(kConfig), node) : Config();
  if (!config.ok()) return config;
  if (!node.empty()) config->settings.node = node;
  if (arguments.Has(kListen)) config->listen = arguments.All(kListen);
  if (arguments.Has(kHttp)) config->http = arguments.Get(kHttp);
  if (arguments.Has(kData)) {
    config->data = arguments.Get(kData);
    config->storage = Config::Storage::kRocksDb;
  }
  return config;
}

absl::Status CheckServable(const Config& config) {
  absl::Status valid = config::Check(config);
  valid.Update(CheckStorage(config));
  if (!config.tls.certificate.empty())
    valid.Update(certificates::CheckNodeFiles(config.tls, config.settings.node));
  return valid;
}

void Reload(const Arguments& arguments, Serving& serving) {
  if (!arguments.Has(kConfig)) return Log(Severity::kWarning, "nothing to reload: there is no --config file");
  const absl::StatusOr<Config> wanted = Configure(arguments);
  absl::Status applied = wanted.ok() ? CheckServable(*wanted) : wanted.status();
  if (applied.ok()) applied = serving.Reload(*wanted);
  if (applied.ok()) return Log(Severity::kInfo, "reloaded " + arguments.Get(kConfig));
  Log(Severity::kError, absl::StrCat("not reloaded, so the old settings stay: ", applied.message()));
}

// With a shell's usual 1,024, connections would take the store's descriptors long before their own limits.
void AllowAllDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Serve(const Arguments& arguments, const Config& config) {
  if (absl::Status valid = CheckServable(config); !valid.ok()) return valid;
  AllowAllDescriptors();
  const SignalQueue signals{SIGHUP, SIGINT, SIGTERM};
  absl::StatusOr<std::unique_ptr<Serving>> serving = Serving::Start(config);
  if (!serving.ok()) return serving.status();
  while (signals.Next() == SIGHUP) Reload(arguments, **serving);
  serving->reset();
  Log(Severity::kInfo, "stopped");
  return absl::OkStatus();
}

// Whatever collects a JSON log would drop a plain line, and this is the one that matters most.
absl::Status InLogFormat(const Config& config, const absl::Status& outcome) {
  if (outcome.ok() || !config.json_log) return outcome;
  SetJsonLog(true);
  Log(Severity::kError, std::string(outcome.message()));
  return AsLogged(outcome);
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Config> config = Configure(arguments);
  if (!config.ok()) return config.status();
  if (!arguments.Has(kCheck)) return InLogFormat(*config, Serve(arguments, *config));
  if (absl::Status valid = CheckServable(*config); !valid.ok()) return valid;
  Print(view::Printable(absl::StrCat("the configuration is valid: ", Describe(*config),
                                     "; it would listen on ", absl::StrJoin(config->listen, ", "))));
  return absl::OkStatus();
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
