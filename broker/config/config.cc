#include "broker/config/config.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/config/listen_address.h"
#include "broker/config/network_tables.h"
#include "broker/config/section.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"

namespace waybill::config {
namespace {

using core::kMiB;

constexpr size_t kMaxFileBytes = 4 * kMiB;
constexpr int64_t kUnlimitedAttempts = -1;
constexpr int64_t kMaxHopLimit = 255;

absl::Status CheckApplicationName(std::string_view name) { return wire::CheckName("application", name); }
absl::Status CheckAddress(std::string_view address) { return Address(std::string(address)).Check(); }

absl::Status CheckFolder(std::string_view path) {
  if (!path.empty() && std::ranges::none_of(path, absl::ascii_iscntrl)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad folder ", wire::Quoted(path), ": it is empty or holds a control character"));
}

// Zero stands for "not set" in the admin API's messages, so a fraction of a millisecond rounds up.
int64_t Milliseconds(std::optional<absl::Duration> duration) {
  return duration ? absl::ToInt64Milliseconds(absl::Ceil(*duration, absl::Milliseconds(1))) : 0;
}

void ReadRetry(Section& table, wire::RetryPolicy& retry) {
  if (!table.HasText("attempts")) {
    retry.set_attempts(table.Integer("attempts", 1).value_or(0));
  } else if (table.Word("attempts", {"unlimited"})) {
    retry.set_attempts(kUnlimitedAttempts);
  }
  retry.set_first_ms(Milliseconds(table.Duration("first", absl::Milliseconds(1))));
  retry.set_max_ms(Milliseconds(table.Duration("max", absl::Milliseconds(1))));
  if (retry.max_ms() != 0 && retry.max_ms() < retry.first_ms())
    table.Refuse("max", "must not be less than first");
}

// The keys that an application and each of its methods have in common.
void ReadHandling(Section& table, auto& settings) {
  table.Table("retry", [&](Section& retry) { ReadRetry(retry, *settings.mutable_retry()); });
  settings.set_handler_timeout_ms(Milliseconds(table.Duration("handler_timeout", absl::ZeroDuration())));
}

void ReadApplication(Section& table, admin::ApplicationSettings& application) {
  ReadHandling(table, application);
  application.set_max_messages(table.Integer("max_messages", 0).value_or(0));
  application.set_max_bytes(table.Size("max_size", 0).value_or(0));
  application.set_hold_key_on_dead_letter(table.Flag("hold_key_on_dead_letter").value_or(false));
  application.set_faults(table.Text("faults", CheckAddress).value_or(""));
  for (const std::string& node : table.List("nodes", wire::CheckNodePattern)) application.add_nodes(node);
  for (const std::string& pattern : table.List("subscribe", wire::CheckTopicPattern))
    application.add_subscribe(pattern);
  std::set<std::string> names;
  table.Tables("method", [&](Section& entry) {
    admin::MethodSettings& method = *application.add_methods();
    method.set_name(entry.UniqueName(wire::CheckMethodName, names));
    ReadHandling(entry, method);
  });
}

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
  Override(settings.disk_reserve_bytes, table.Size("disk_reserve", kMiB));
  Override(settings.keep_results, table.Duration("keep_results", absl::Seconds(1)));
  Override(settings.keep_idempotency_keys, table.Duration("keep_idempotency_keys", absl::Seconds(1)));
  Override(settings.keep_sessions, table.Duration("keep_sessions", absl::Seconds(1)));
  Override(settings.keep_history, table.Duration("keep_history", absl::ZeroDuration()));
  Override(settings.history_bytes, table.Size("history_size", 0));
}

void ReadBroker(Section& table, Config& config) {
  Override(config.settings.node, table.Text("node", CheckNodeName));
  Override(config.data, table.Text("data", CheckFolder));
  if (table.Word("storage", {"rocksdb", "memory"}) == "memory") config.storage = Config::Storage::kMemory;
  Override(config.listen, table.Texts("listen", CheckListenAddress));
  Override(config.insecure, table.Flag("insecure"));
  Override(config.heartbeat_timeout, table.Duration("heartbeat_timeout", absl::Milliseconds(100)));
  ReadLimits(table, config.settings);
}

void ReadTop(Section& top, Config& config) {
  top.Table("broker", [&](Section& table) { ReadBroker(table, config); });
  std::set<std::string> names;
  top.Tables("application", [&](Section& table) {
    admin::ApplicationSettings& application = config.settings.applications.emplace_back();
    application.set_name(table.UniqueName(CheckApplicationName, names));
    ReadApplication(table, application);
  });
  ReadNetwork(top, config.settings);
}

// Where the node's neighbours dial it, if the file says so.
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
  Config config{.listen = {}};
  absl::Status read = Section::ReadFile(*top, file_name, [&](Section& table) { ReadTop(table, config); });
  if (!read.ok()) return read;
  if (!node.empty()) config.settings.node = node;
  if (config.listen.empty()) config.listen = DefaultListen(config.settings);
  return config;
}

absl::StatusOr<Config> Load(const std::string& path, std::string_view node) {
  const absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return text.status();
  absl::StatusOr<Config> config = Parse(*text, path, node);
  if (config.ok()) config->data = std::filesystem::path(path).parent_path() / config->data;
  return config;
}

absl::Status Check(const Config& config) {
  if (absl::Status node = CheckNodeName(config.settings.node); !node.ok()) return node;
  if (absl::Status data = CheckFolder(config.data); !data.ok()) return data;
  if (config.listen.empty()) return absl::InvalidArgumentError("there is no address to listen on");
  for (const std::string& address : config.listen) {
    if (absl::Status form = CheckListenAddress(address); !form.ok()) return form;
    if (config.insecure || IsLocalOnly(address)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("listening on ", wire::Quoted(address),
                     " would let other machines in without TLS or authentication; listen on 127.0.0.1, or "
                     "set insecure = true "
                     "under [broker] if the network is trusted"));
  }
  return absl::OkStatus();
}

}  // namespace waybill::config
