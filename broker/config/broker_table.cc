#include "broker/config/broker_table.h"

#include <functional>
#include <optional>
#include <utility>

#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/config/network_tables.h"

namespace waybill::config {
namespace {

using core::kMiB;
using core::Settings;

struct BrokerKey {
  using Reader = std::function<void(Section& table, const std::string& key, Config& config)>;
  using Comparer = std::function<bool(const Config&, const Config&)>;

  std::string name;
  // Leaves the default in place if the key is absent.
  Reader read;
  // Only for a key that a reload cannot change: whether two configurations differ in it.
  Comparer differs{};
};

template <typename T>
T& MemberOf(Config& config, T Config::* member) {
  return config.*member;
}

template <typename T>
T& MemberOf(Config& config, T Settings::* member) {
  return config.settings.*member;
}

// Makes a reader that stores in `member` what a getter of Section returns.
template <typename T, typename Owner>
BrokerKey::Reader Into(T Owner::* member, auto getter, auto... arguments) {
  return [=](Section& table, const std::string& key, Config& config) {
    if (const auto value = (table.*getter)(key, arguments...))
      MemberOf(config, member) = static_cast<T>(*value);
  };
}

BrokerKey::Reader Boolean(auto member) { return Into(member, &Section::Flag); }
BrokerKey::Reader Text(auto member, auto check) { return Into(member, &Section::Text, check); }
BrokerKey::Reader Texts(auto member, auto check) { return Into(member, &Section::Texts, check); }
BrokerKey::Reader Duration(auto member, absl::Duration min) { return Into(member, &Section::Duration, min); }

BrokerKey::Reader Integer(auto member, int64_t min, int64_t max) {
  return Into(member, &Section::Integer, min, max);
}

BrokerKey::Reader Size(auto member, uint64_t min, uint64_t max = UINT64_MAX) {
  return Into(member, &Section::Size, min, max);
}

BrokerKey::Comparer NeedsRestart(auto... members) {
  return [=](const Config& a, const Config& b) { return ((a.*members != b.*members) || ...); };
}

void ReadStorage(Section& table, const std::string& key, Config& config) {
  const auto anything = [](std::string_view /*text*/) { return absl::OkStatus(); };
  // A database's URL may hold a password, so it must not reach Word(), whose error quotes the text.
  if (const std::string text = table.HasText(key) ? *table.Text(key, anything) : "";
      text.find_first_of(":=") != std::string::npos) {
    config.storage = Config::Storage::kSql;
    config.database = text;
  } else if (table.Word(key, {"rocksdb", "memory"}) == "memory") {
    config.storage = Config::Storage::kMemory;
  }
}

void ReadStoragePassword(Section& table, const std::string& key, Config& config) {
  config.database_password = ReadSecret(table, key, config.folder, 1).value_or("");
}

void ReadHttp(Section& table, const std::string& key, Config& config) {
  const auto check = [](std::string_view text) { return ReadHttpAddress(text).status(); };
  if (const std::optional<std::string> text = table.Text(key, check)) config.http = *ReadHttpAddress(*text);
}

void ReadHttpHosts(Section& table, const std::string& key, Config& config) {
  config.http_hosts = table.List(key, CheckHost);
}

void ReadLogFormat(Section& table, const std::string& key, Config& config) {
  config.json_log = table.Word(key, {"text", "json"}) == "json";
}

const std::vector<BrokerKey>& BrokerKeys() {
  static const std::vector<BrokerKey> keys{
      {"node", Text(&Settings::node, CheckNodeName)},
      {"data", Text(&Config::data, CheckPath), NeedsRestart(&Config::data)},
      {"storage", ReadStorage, NeedsRestart(&Config::storage, &Config::database)},
      // This stands for storage_password_file and storage_password_env.
      {"storage_password", ReadStoragePassword, NeedsRestart(&Config::database_password)},
      {"listen", Texts(&Config::listen, CheckListenAddress), NeedsRestart(&Config::listen)},
      {"http", ReadHttp, NeedsRestart(&Config::http)},
      {"http_hosts", ReadHttpHosts},
      {"log", ReadLogFormat},
      {"insecure", Boolean(&Config::insecure), NeedsRestart(&Config::insecure)},
      {"heartbeat_timeout", Duration(&Config::heartbeat_timeout, absl::Milliseconds(100)),
       NeedsRestart(&Config::heartbeat_timeout)},
      {"socket_threads", Integer(&Config::socket_threads, 0, 64), NeedsRestart(&Config::socket_threads)},
      {"max_message_size", Size(&Settings::max_message_bytes, 1, 512 * kMiB)},
      {"cache_size", Size(&Settings::cache_bytes, kMiB / 16)},
      {"transient_size", Size(&Settings::transient_bytes, 0)},
      {"transit_size", Size(&Settings::transit_bytes, 1)},
      {"hop_limit", Integer(&Settings::hop_limit, 1, 255)},
      {"max_connections", Integer(&Settings::max_connections, 1, INT32_MAX)},
      {"disk_reserve", Size(&Settings::disk_reserve_bytes, kMiB)},
      {"keep_results", Duration(&Settings::keep_results, absl::Seconds(1))},
      {"results_size", Size(&Settings::results_bytes, 1)},
      {"max_stream_size", Size(&Settings::max_stream_bytes, 1024)},
      {"streams_size", Size(&Settings::streams_bytes, 1024)},
      {"keep_undo_records", Duration(&Settings::keep_undo_records, absl::Seconds(1))},
      {"keep_idempotency_keys", Duration(&Settings::keep_idempotency_keys, absl::Seconds(1))},
      {"keep_sessions", Duration(&Settings::keep_sessions, absl::Seconds(1))},
      {"keep_history", Duration(&Settings::keep_history, absl::ZeroDuration())},
      {"history_size", Size(&Settings::history_bytes, 0)},
      {"keep_ended_sagas", Duration(&Settings::keep_ended_sagas, absl::ZeroDuration())},
      {"ended_sagas_size", Size(&Settings::ended_sagas_bytes, 0)},
      {"keep_ended_runs", Duration(&Settings::keep_ended_runs, absl::ZeroDuration())},
      {"ended_runs_size", Size(&Settings::ended_runs_bytes, 0)},
      {"keep_early_signals", Duration(&Settings::keep_early_signals, absl::ZeroDuration())},
  };
  return keys;
}

}  // namespace

void ReadBroker(Section& table, Config& config) {
  for (const BrokerKey& key : BrokerKeys()) key.read(table, key.name, config);
}

std::vector<std::string> BrokerKeyNames() {
  std::vector<std::string> names;
  for (const BrokerKey& key : BrokerKeys()) names.push_back(key.name);
  return names;
}

std::vector<std::string> BrokerKeysNeedingRestart(const Config& running, const Config& wanted) {
  std::vector<std::string> names;
  for (const BrokerKey& key : BrokerKeys()) {
    if (key.differs && key.differs(running, wanted)) names.push_back(key.name);
  }
  return names;
}

}  // namespace waybill::config
