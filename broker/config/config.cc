#include "broker/config/config.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "broker/config/application_tables.h"
#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/config/network_tables.h"
#include "broker/config/section.h"
#include "broker/config/security_tables.h"
#include "rpc/wire/names.h"

namespace waybill::config {
namespace {

using core::kMiB;

constexpr size_t kMaxFileBytes = 4 * kMiB;
constexpr int64_t kMaxHopLimit = 255;

template <typename T>
void Override(T& setting, std::optional<T> value) {
  if (value) setting = *std::move(value);
}

void ReadLimits(Section& table, core::Settings& settings) {
  Override(settings.max_message_bytes, table.Size("max_message_size", 1, 512 * kMiB));
  Override(settings.cache_bytes, table.Size("cache_size", kMiB / 16));
  Override(settings.transient_bytes, table.Size("transient_size", 0));
  Override(settings.transit_bytes, table.Size("transit_size", 1));
  if (const std::optional<int64_t> hops = table.Integer("hop_limit", 1, kMaxHopLimit))
    settings.hop_limit = static_cast<int>(*hops);
  if (const std::optional<int64_t> most = table.Integer("max_connections", 1, INT32_MAX))
    settings.max_connections = static_cast<uint32_t>(*most);
  Override(settings.disk_reserve_bytes, table.Size("disk_reserve", kMiB));
  Override(settings.keep_results, table.Duration("keep_results", absl::Seconds(1)));
  Override(settings.results_bytes, table.Size("results_size", 1));
  Override(settings.keep_undo_records, table.Duration("keep_undo_records", absl::Seconds(1)));
  Override(settings.keep_idempotency_keys, table.Duration("keep_idempotency_keys", absl::Seconds(1)));
  Override(settings.keep_sessions, table.Duration("keep_sessions", absl::Seconds(1)));
  Override(settings.keep_history, table.Duration("keep_history", absl::ZeroDuration()));
  Override(settings.history_bytes, table.Size("history_size", 0));
}

void ReadStorage(Section& table, Config& config) {
  const auto anything = [](std::string_view /*text*/) { return absl::OkStatus(); };
  // What may hold a password must not reach an error, which quotes an unknown word.
  if (const std::string text = table.HasText("storage") ? *table.Text("storage", anything) : "";
      text.find_first_of(":=") != std::string::npos) {
    config.storage = Config::Storage::kSql;
    config.database = text;
  } else if (table.Word("storage", {"rocksdb", "memory"}) == "memory") {
    config.storage = Config::Storage::kMemory;
  }
  Override(config.database_password, ReadSecret(table, "storage_password", config.folder, 1));
}

absl::Status CheckExposure(const Config& config, const std::string& address) {
  const bool is_guarded = !config.tls.certificate.empty() && !config.settings.accounts.empty();
  if (is_guarded || config.insecure || IsLocalOnly(address)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "listening on ", wire::Quoted(address),
      " would let other machines in without TLS and authentication; add [tls] and an [[account]], "
      "as `waybill certs` prints them, listen on 127.0.0.1, or set insecure = true under [broker] "
      "if the network is trusted"));
}

void ReadBroker(Section& table, Config& config) {
  Override(config.settings.node, table.Text("node", CheckNodeName));
  Override(config.data, table.Text("data", CheckPath));
  ReadStorage(table, config);
  Override(config.listen, table.Texts("listen", CheckListenAddress));
  if (const auto http =
          table.Text("http", [](std::string_view text) { return ReadHttpAddress(text).status(); }))
    config.http = *ReadHttpAddress(*http);
  config.http_hosts = table.List("http_hosts", CheckHost);
  config.json_log = table.Word("log", {"text", "json"}) == "json";
  Override(config.insecure, table.Flag("insecure"));
  Override(config.heartbeat_timeout, table.Duration("heartbeat_timeout", absl::Milliseconds(100)));
  ReadLimits(table, config.settings);
}

void ReadTop(Section& top, Config& config) {
  top.Table("broker", [&](Section& table) { ReadBroker(table, config); });
  ReadApplications(top, config);
  ReadSecurity(top, config);
  ReadNetwork(top, config.settings);
}

// Where the node's neighbours dial it, if the file says so. With a standby, each broker must be told its own.
std::vector<std::string> DefaultListen(const core::Settings& settings) {
  const auto own = std::ranges::find(settings.nodes, settings.node, &admin::NodeSettings::name);
  if (own == settings.nodes.end() || own->address().empty()) return Config().listen;
  return {own->address()};
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file.is_open()) text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad())
    return absl::ErrnoToStatus(errno, path + ": cannot read the configuration");
  if (text.size() > kMaxFileBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": a configuration takes at most ", kMaxFileBytes / kMiB, " MiB"));
  }
  return text;
}

}  // namespace

absl::StatusOr<Config> Parse(std::string_view text, std::string_view file_name, std::string_view node) {
  const absl::StatusOr<TomlValue> top = ParseToml(text, file_name);
  if (!top.ok()) return top.status();
  Config config{.folder = std::filesystem::path(file_name).parent_path(), .listen = {}};
  absl::Status read = Section::ReadFile(*top, file_name, [&](Section& table) { ReadTop(table, config); });
  if (!read.ok()) return read;
  if (!node.empty()) config.settings.node = node;
  // So that one file can serve a whole network.
  for (std::string* path : {&config.tls.certificate, &config.tls.key})
    absl::StrReplaceAll({{"{node}", config.settings.node}}, path);
  if (config.listen.empty()) config.listen = DefaultListen(config.settings);
  return config;
}

absl::StatusOr<Config> Load(const std::string& path, std::string_view node) {
  const absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return text.status();
  absl::StatusOr<Config> config = Parse(*text, path, node);
  if (config.ok()) config->data = std::filesystem::path(config->folder) / config->data;
  return config;
}

absl::Status Check(const Config& config) {
  if (absl::Status node = CheckNodeName(config.settings.node); !node.ok()) return node;
  if (absl::Status data = CheckPath(config.data); !data.ok()) return data;
  if (config.listen.empty()) return absl::InvalidArgumentError("there is no address to listen on");
  for (const std::string& address : config.listen) {
    if (wire::SplitAddresses(address).size() > 1)
      return absl::InvalidArgumentError(
          "this node has several addresses; say with --listen which is this broker's");
    if (absl::Status form = CheckListenAddress(address); !form.ok()) return form;
    if (absl::Status safe = CheckExposure(config, address); !safe.ok()) return safe;
  }
  return config.http.value_or("").empty() ? absl::OkStatus() : CheckExposure(config, *config.http);
}

}  // namespace waybill::config
