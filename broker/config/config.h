#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/config/secret.h"
#include "broker/config/telemetry.h"
#include "broker/core/settings.h"
#include "waybill/client_options.h"

namespace waybill::config {

inline constexpr const char* kDefaultHttp = "127.0.0.1:10906";

// Where FireAndForget's tasks of one MessageType go.
struct Task {
  bool operator==(const Task&) const = default;

  std::string type{};
  std::string address{};
  // Empty for a raw message.
  std::string method{};
};

// The file that a configuration was read from.
struct SourceFile {
  std::string text{};
  // The tables that it has, such as "account", and the keys in its single tables, such as "broker.node".
  std::set<std::string> keys{};
  // The node's name before Parse() overrides it.
  std::string node{};
};

// Everything that a broker is started with.
struct Config {
  enum class Storage : uint8_t { kRocksDb, kMemory, kSql };

  core::Settings settings{};
  Storage storage = Storage::kRocksDb;
  // RocksDB's folder.
  std::string data = "waybill-data";
  // For SQL: a URL or an ODBC connection string. It may hold a password.
  std::string database{};
  // The password, if it is given separately.
  std::string database_password{};
  // The folder of the file, from which relative paths count.
  std::string folder{};
  // HOST:PORT or unix:PATH. Port 0 picks a free one.
  std::vector<std::string> listen{"127.0.0.1:10905"};
  // HOST:PORT, or empty for no HTTP. Absent: kDefaultHttp, if that is free.
  std::optional<std::string> http{};
  // Further names by which browsers and other clients reach the HTTP listener.
  std::vector<std::string> http_hosts{};
  std::vector<Task> tasks{};
  // Either all three files, or none.
  TlsOptions tls{};
  bool json_log = false;
  // Allows listening beyond loopback without TLS and authentication.
  bool insecure = false;
  // A peer that answers nothing for this long counts as gone.
  absl::Duration heartbeat_timeout = absl::Seconds(10);
  // Threads for the framed connections, beside the loop. By default it depends on the number of cores.
  std::optional<int> socket_threads{};
  Telemetry telemetry{};
  SourceFile file{};
};

// Reads TOML text. An error starts with `file_name` and the line. A `node` overrides the file's own, and so
// decides which [[node]]'s address is the default for `listen`.
absl::StatusOr<Config> Parse(std::string_view text, std::string_view file_name, std::string_view node = "",
                             const SecretLocator& locate = {});

// Reads a file. A relative path in it counts from the file's folder.
absl::StatusOr<Config> Load(const std::string& path, std::string_view node = "",
                            const SecretLocator& locate = {});

// Checks what command-line flags may have changed: the node's name and the listening addresses.
absl::Status Check(const Config& config);

}  // namespace waybill::config
