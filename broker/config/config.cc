#include "broker/config/config.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "broker/config/application_tables.h"
#include "broker/config/broker_table.h"
#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/config/network_tables.h"
#include "broker/config/schedule_tables.h"
#include "broker/config/section.h"
#include "broker/config/security_tables.h"
#include "broker/config/telemetry_table.h"
#include "rpc/wire/names.h"

namespace waybill::config {
namespace {

constexpr size_t kMaxFileMebibytes = 4;

absl::Status CheckExposure(const Config& config, const std::string& address) {
  const bool is_secured = !config.tls.certificate.empty() && !config.settings.accounts.empty();
  if (is_secured || config.insecure || IsLocalOnly(address)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "listening on ", wire::Quoted(address),
      " would let other machines in without TLS and authentication; add [tls] and an [[account]], "
      "as `waybill certs` prints them, listen on 127.0.0.1, or set insecure = true under [broker] "
      "if the network is trusted"));
}

void ReadTop(Section& top, Config& config) {
  bool names_node = false;
  top.Table("broker", [&](Section& table) {
    ReadBroker(table, config);
    names_node = table.Has("node");
  });
  ReadApplications(top, config);
  ReadSecurity(top, config);
  ReadNetwork(top, config.settings);
  top.Table("telemetry", [&](Section& table) { ReadTelemetry(table, config); });
  ReadSchedules(top, names_node, config.settings);
}

// A node listens where its neighbours dial it, if the file says where. With a standby that is a list of
// addresses, which Check() refuses unless --listen picks one.
std::vector<std::string> DefaultListen(const core::Settings& settings) {
  const auto own = std::ranges::find(settings.nodes, settings.node, &admin::NodeSettings::name);
  if (own == settings.nodes.end() || own->address().empty()) return Config().listen;
  return {own->address()};
}

// Lists the top table's keys, and those of each table in it as TABLE.KEY.
std::set<std::string> KeysIn(const TomlValue& top) {
  std::set<std::string> keys;
  for (const TomlValue& value : top.items) {
    keys.insert(value.key);
    if (value.type != TomlValue::Type::kTable) continue;
    for (const TomlValue& member : value.items) keys.insert(value.key + "." + member.key);
  }
  return keys;
}

}  // namespace

absl::StatusOr<Config> Parse(std::string_view text, std::string_view file_name, std::string_view node,
                             const SecretLocator& locate) {
  const absl::StatusOr<TomlValue> top = ParseToml(text, file_name);
  if (!top.ok()) return top.status();
  Config config{.folder = std::filesystem::path(file_name).parent_path(), .listen = {}};
  absl::Status read =
      Section::ReadFile(*top, file_name, [&](Section& table) { ReadTop(table, config); }, locate);
  if (!read.ok()) return read;
  config.file = {.text = std::string(text), .keys = KeysIn(*top), .node = config.settings.node};
  if (!node.empty()) config.settings.node = node;
  // {node} lets one file serve a whole network.
  for (std::string* path : {&config.tls.certificate, &config.tls.key, &config.telemetry.service_name})
    absl::StrReplaceAll({{"{node}", config.settings.node}}, path);
  if (config.listen.empty()) config.listen = DefaultListen(config.settings);
  return config;
}

absl::StatusOr<Config> Load(const std::string& path, std::string_view node, const SecretLocator& locate) {
  const absl::StatusOr<std::string> text = ReadTomlText(path, kMaxFileMebibytes);
  if (!text.ok()) return text.status();
  absl::StatusOr<Config> config = Parse(*text, path, node, locate);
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
