#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/core/settings.h"

namespace waybill::config {

// All that a broker is started with.
struct Config {
  enum class Storage : uint8_t { kRocksDb, kMemory };

  core::Settings settings{};
  Storage storage = Storage::kRocksDb;
  // RocksDB's folder.
  std::string data = "waybill-data";
  // HOST:PORT or unix:PATH. Port 0 picks a free one.
  std::vector<std::string> listen{"127.0.0.1:10905"};
  // Allows listening beyond loopback without TLS and authentication.
  bool insecure = false;
  // A peer that answers nothing for this long counts as gone.
  absl::Duration heartbeat_timeout = absl::Seconds(10);
};

// Reads TOML text. An error starts with `file_name` and the line. A `node` overrides the file's own, and so
// decides which [[node]]'s address is the default for `listen`.
absl::StatusOr<Config> Parse(std::string_view text, std::string_view file_name, std::string_view node = "");

// Reads a file. A relative `data` counts from the file's folder.
absl::StatusOr<Config> Load(const std::string& path, std::string_view node = "");

// Checks what command-line flags may have changed: the node's name and the listening addresses.
absl::Status Check(const Config& config);

}  // namespace waybill::config
