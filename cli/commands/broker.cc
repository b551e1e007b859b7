#include "broker/server/broker.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/config.h"
#include "broker/store/memory_store.h"
#include "broker/store/rocksdb_store.h"
#include "cli/commands/commands.h"
#include "cli/log.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/text.h"
#include "cli/values.h"

namespace waybill::cli {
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
constexpr Switch kCheck{"--check", "Only check the configuration"};

absl::StatusOr<Config> Configure(const Arguments& arguments) {
  const std::string node = arguments.Has(kNode) ? arguments.Get(kNode) : "";
  absl::StatusOr<Config> config =
      arguments.Has(kConfig) ? config::Load(arguments.Get(kConfig), node) : Config();
  if (!config.ok()) return config;
  if (!node.empty()) config->settings.node = node;
  if (arguments.Has(kListen)) config->listen = arguments.All(kListen);
  if (arguments.Has(kData)) {
    config->data = arguments.Get(kData);
    config->storage = Config::Storage::kRocksDb;
  }
  if (absl::Status valid = config::Check(*config); !valid.ok()) return valid;
  return config;
}

absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const Config& config) {
  if (config.storage == Config::Storage::kMemory) return std::make_unique<store::MemoryStore>();
  return store::OpenRocksDb(config.data);
}

std::string Describe(const Config& config) {
  const bool in_memory = config.storage == Config::Storage::kMemory;
  return absl::StrCat("node ", config.settings.node, " keeps its messages in ",
                      in_memory ? "memory, and loses them when it stops" : config.data);
}

bool NeedsRestart(const Config& running, const Config& wanted) {
  return wanted.storage != running.storage || wanted.data != running.data ||
         wanted.listen != running.listen || wanted.heartbeat_timeout != running.heartbeat_timeout;
}

void Reload(const Arguments& arguments, const Config& running, server::Broker& broker) {
  if (!arguments.Has(kConfig)) return Log(Severity::kWarning, "nothing to reload: there is no --config file");
  const absl::StatusOr<Config> wanted = Configure(arguments);
  const absl::Status applied = wanted.ok() ? broker.Reload(wanted->settings) : wanted.status();
  if (!applied.ok()) {
    return Log(Severity::kError, absl::StrCat("not reloaded, so the old settings stay: ", applied.message()));
  }
  if (NeedsRestart(running, *wanted)) {
    Log(Severity::kWarning, "storage, data, listen and heartbeat_timeout change only with a restart");
  }
  Log(Severity::kInfo, "reloaded " + arguments.Get(kConfig));
}

absl::Status Serve(const Arguments& arguments, const Config& config) {
  const SignalQueue signals{SIGHUP, SIGINT, SIGTERM};
  absl::StatusOr<std::unique_ptr<server::Broker>> broker =
      server::Broker::Start(config, {.open_store = [&config] { return OpenStore(config); }, .log = Log});
  if (!broker.ok()) return broker.status();
  Log(Severity::kInfo, "waybill " WAYBILL_VERSION ": " + Describe(config));
  for (const std::string& address : (*broker)->addresses()) Log(Severity::kInfo, "listening on " + address);

  while (signals.Next() == SIGHUP) Reload(arguments, config, **broker);
  broker->reset();
  Log(Severity::kInfo, "stopped");
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Config> config = Configure(arguments);
  if (!config.ok()) return config.status();
  if (!arguments.Has(kCheck)) return Serve(arguments, *config);
  Print(Printable(absl::StrCat("the configuration is valid: ", Describe(*config), "; it would listen on ",
                               absl::StrJoin(config->listen, ", "))));
  return absl::OkStatus();
}

}  // namespace

Command BrokerCommand() {
  return {.name = "broker",
          .summary = "Run a broker until SIGTERM or SIGINT",
          .examples = {"waybill broker", "waybill broker --node hub --data /var/lib/waybill",
                       "waybill broker --config waybill.toml --check"},
          .parameters = {kConfig, kNode, kData, Repeated(kListen), kCheck},
          .run = Run};
}

}  // namespace waybill::cli
