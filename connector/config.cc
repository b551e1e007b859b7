#include "connector/config.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "broker/config/files.h"
#include "broker/config/section.h"
#include "connector/broker/typed_calls.h"
#include "rpc/wire/names.h"

namespace waybill::connector {
namespace {

using config::ReadPath;
using config::ReadSecret;
using config::Section;

constexpr size_t kMaxFileBytes = size_t{1} << 20;
// With the suffixes of its index and its table of ids, it fits PostgreSQL's 63.
constexpr size_t kMaxTableName = 50;
constexpr int64_t kMaxUint16 = std::numeric_limits<uint16_t>::max();

absl::Status AnyText(std::string_view /*text*/) { return absl::OkStatus(); }
absl::Status CheckApplication(std::string_view name) { return wire::CheckName("application", name); }
absl::Status CheckAddress(std::string_view address) { return Address(address).Check(); }

absl::Status CheckRoutingKey(std::string_view key) {
  if (key.size() <= amqp::kMaxNameBytes && std::ranges::none_of(key, absl::ascii_iscntrl))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("it takes at most ", amqp::kMaxNameBytes, " bytes, and no control character"));
}

absl::Status CheckShortName(std::string_view name) {
  return name.empty() ? absl::InvalidArgumentError("it is empty") : CheckRoutingKey(name);
}

// It goes into statements as it is.
absl::Status CheckTable(std::string_view name) {
  const auto is_identifier = [](const std::string& part) {
    return !part.empty() && part.size() <= kMaxTableName && !absl::ascii_isdigit(part[0]) &&
           std::ranges::all_of(part, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  };
  const std::vector<std::string> parts = absl::StrSplit(wire::Absl(name), '.');
  if (parts.size() <= 2 && std::ranges::all_of(parts, is_identifier)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad name ", wire::Quoted(name), ": write TABLE or SCHEMA.TABLE, each of up to ",
                   kMaxTableName, " letters, digits and '_', and not starting with a digit"));
}

class Reader {
 public:
  explicit Reader(std::string folder) : folder_(std::move(folder)) {}

  void ReadTop(Section& top) {
    top.Table("database", [this](Section& table) { ReadDatabase(table); });
    top.Table("broker", [this](Section& table) { ReadBroker(table); });
    top.Table("schema", [this](Section& table) { ReadSchema(table); });
    top.Table("rabbitmq", [this](Section& table) { ReadRabbitMq(table); });
    top.Tables("outbox", [this](Section& table) { ReadOutbox(table); });
    top.Tables("inbox", [this](Section& table) { ReadInbox(table); });
    top.Tables("from_rabbitmq", [this](Section& table) { ReadFromRabbitMq(table); });
    top.Tables("to_rabbitmq", [this](Section& table) { ReadToRabbitMq(table); });
    top.Table("amqp_exchange", [this](Section& table) { ReadExchange(table); });
    KeepSharedIdsLongest();

    const bool tables = !config_.outboxes.empty() || !config_.inboxes.empty() || config_.amqp_exchange;
    const bool bridges = !config_.from_rabbitmq.empty() || !config_.to_rabbitmq.empty();
    if (tables) top.Require("database");
    if (bridges) top.Require("rabbitmq");
    if (tables || bridges) return;
    top.CheckWhole(
        absl::InvalidArgumentError("there is nothing to do: add [[outbox]], [[inbox]], [[from_rabbitmq]], "
                                   "[[to_rabbitmq]] or [amqp_exchange]"));
  }

  const Config& config() const { return config_; }

 private:
  void ReadDatabase(Section& table) {
    table.Require("url");
    const std::optional<std::string> url = table.Text("url", AnyText);
    const std::string password = ReadSecret(table, "password", folder_, 1).value_or("");
    const std::optional<uint64_t> max_bytes = table.Size("max_message_size", 1, uint64_t{512} << 20);
    if (!url) return;
    absl::StatusOr<sql::Database> database =
        sql::Database::Parse(*url, {.password = password, .folder = folder_});
    if (!database.ok()) return table.Refuse("url", std::string(database.status().message()));
    config_.database = DatabaseAccess{.database = *std::move(database)};
    if (max_bytes) config_.database->max_message_bytes = *max_bytes;
  }

  amqp::Certificates ReadCertificates(Section& table) const {
    if (table.Has("certificate")) table.Require("key");
    if (table.Has("key")) table.Require("certificate");
    return {.authority = ReadPath(table, "authority", folder_).value_or(""),
            .certificate = ReadPath(table, "certificate", folder_).value_or(""),
            .key = ReadPath(table, "key", folder_).value_or("")};
  }

  void ReadBroker(Section& table) {
    const auto [authority, certificate, key] = ReadCertificates(table);
    config_.broker.client = {.broker = table.Text("address", CheckShortName).value_or(""),
                             .token = ReadSecret(table, "token", folder_, 1).value_or(""),
                             .tls = {.authority = authority, .certificate = certificate, .key = key}};
  }

  std::vector<std::string> ReadPaths(Section& table, std::string_view key) const {
    std::vector<std::string> paths = table.List(key, config::CheckPath);
    for (std::string& path : paths) path = std::filesystem::path(folder_) / path;
    return paths;
  }

  void ReadSchema(Section& table) {
    table.Require("protos");
    const std::vector<std::string> protos = ReadPaths(table, "protos");
    const std::vector<std::string> import_dirs = ReadPaths(table, "import_dirs");
    if (protos.empty()) return;
    auto schema = ParseSchema(protos, import_dirs);
    if (!schema.ok()) return table.Refuse("protos", std::string(schema.status().message()));
    config_.broker.schema = *std::move(schema);
  }

  void ReadRabbitMq(Section& table) {
    amqp::Server& server = config_.rabbitmq;
    table.Require("host");
    server.host = table.Text("host", CheckShortName).value_or("");
    server.certificates = ReadCertificates(table);
    const bool has_certificates = server.certificates != amqp::Certificates();
    server.tls = table.Flag("tls").value_or(has_certificates);
    if (has_certificates && !server.tls)
      table.Refuse("tls", "it cannot be false beside an authority or a certificate");
    server.port = static_cast<int>(
        table.Integer("port", 1, kMaxUint16).value_or(server.tls ? amqp::kTlsPort : amqp::kPlainPort));
    server.virtual_host = table.Text("virtual_host", CheckShortName).value_or(server.virtual_host);
    server.user = table.Text("user", CheckShortName).value_or(server.user);
    server.password = ReadSecret(table, "password", folder_, 1).value_or(server.password);
    server.prefetch =
        static_cast<uint16_t>(table.Integer("prefetch", 1, kMaxUint16).value_or(server.prefetch));
    server.create_queues = table.Flag("create_queues").value_or(false);
  }

  void ReadOutbox(Section& table) {
    OutboxSettings& outbox = config_.outboxes.emplace_back();
    outbox.table = table.Text("table", CheckTable).value_or(outbox.table);
    outbox.application = table.Text("application", CheckApplication).value_or(outbox.application);
    outbox.poll_interval =
        table.Duration("poll_interval", absl::Milliseconds(1)).value_or(outbox.poll_interval);
    if (!outbox_tables_.insert(absl::AsciiStrToLower(outbox.table)).second)
      table.CheckWhole(absl::InvalidArgumentError("an earlier outbox has the table " + outbox.table));
  }

  // Two flows would each get a part of the messages.
  std::string ReadReceiver(Section& table) {
    table.Require("application");
    const std::optional<std::string> name = table.Text("application", CheckApplication);
    if (name && !receivers_.insert(*name).second)
      table.Refuse("application", "another table already takes the messages of " + wire::Quoted(*name));
    return name.value_or("");
  }

  void ReadInbox(Section& table) {
    InboxSettings& inbox = config_.inboxes.emplace_back();
    inbox.application = ReadReceiver(table);
    inbox.table = table.Text("table", CheckTable).value_or(inbox.table);
    inbox.keep_ids = table.Duration("keep_ids", absl::Seconds(1)).value_or(inbox.keep_ids);
  }

  // An inbox forgets all the old ids in its table, whoever stored them.
  void KeepSharedIdsLongest() {
    for (InboxSettings& inbox : config_.inboxes) {
      for (const InboxSettings& other : config_.inboxes) {
        if (absl::EqualsIgnoreCase(inbox.table, other.table))
          inbox.keep_ids = std::max(inbox.keep_ids, other.keep_ids);
      }
    }
  }

  void ReadFromRabbitMq(Section& table) {
    FromRabbitMq& bridge = config_.from_rabbitmq.emplace_back();
    table.Require("queue");
    table.Require("to");
    bridge.queue = table.Text("queue", CheckShortName).value_or("");
    bridge.to = table.Text("to", CheckAddress).value_or("");
    bridge.method = table.Text("method", wire::CheckMethodName).value_or("");
    bridge.application = table.Text("application", CheckApplication).value_or(bridge.application);
    bridge.deduplicate = table.Flag("deduplicate").value_or(false);
  }

  void ReadToRabbitMq(Section& table) {
    ToRabbitMq& bridge = config_.to_rabbitmq.emplace_back();
    bridge.application = ReadReceiver(table);
    const std::optional<std::string> queue = table.Text("queue", CheckShortName);
    const std::optional<std::string> routing_key = table.Text("routing_key", CheckRoutingKey);
    bridge.target = {.exchange = table.Text("exchange", CheckShortName).value_or(""),
                     .routing_key = queue.value_or(routing_key.value_or(""))};
    if (queue.has_value() == table.Has("exchange") || (queue && routing_key))
      table.CheckWhole(
          absl::InvalidArgumentError("give either a queue, or an exchange with its routing_key"));
  }

  void ReadExchange(Section& table) {
    exchange::Settings& settings = config_.amqp_exchange.emplace();
    settings.reload_interval =
        table.Duration("reload_interval", absl::Milliseconds(100)).value_or(settings.reload_interval);
    settings.certificates = ReadCertificates(table);
    settings.create_queues = table.Flag("create_queues").value_or(false);
  }

  const std::string folder_;
  Config config_;
  std::set<std::string> outbox_tables_;
  std::set<std::string> receivers_;
};

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file.is_open()) text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad())
    return absl::ErrnoToStatus(errno, path + ": cannot read the configuration");
  if (text.size() > kMaxFileBytes)
    return absl::InvalidArgumentError(path + ": a configuration takes at most 1 MiB");
  return text;
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return text.status();
  const absl::StatusOr<config::TomlValue> top = config::ParseToml(*text, path);
  if (!top.ok()) return top.status();
  Reader reader(std::filesystem::path(path).parent_path());
  absl::Status read = Section::ReadFile(*top, path, [&](Section& table) { reader.ReadTop(table); });
  if (!read.ok()) return read;
  return reader.config();
}

}  // namespace waybill::connector
