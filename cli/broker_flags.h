// The flags of `waybill broker` that override its configuration file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/config/listen_address.h"
#include "cli/command.h"
#include "cli/values.h"

namespace waybill::cli::broker_command {

inline constexpr Option<std::string> kConfig{
    "--config FILE", ReadNonEmpty, "A TOML file, read again on SIGHUP. Flags override it, with a warning"};
inline constexpr Option<std::string> kNode{"--node NAME", ReadNode, "This node's name (default: local)"};
inline constexpr Option<std::string> kData{
    "--data DIR", ReadNonEmpty, "Keep messages in this folder, and in no database (default: waybill-data)"};
inline constexpr Option<std::string> kListen{
    "--listen ADDR", ReadListenAddress,
    "HOST:PORT or unix:PATH; port 0 picks a free one (default: this node's "
    "address in the file, or 127.0.0.1:10905)"};
inline constexpr Option<std::string> kHttp{
    "--http ADDR", config::ReadHttpAddress,
    "HOST:PORT for the console and the HTTP API, or off (default: 127.0.0.1:10906)"};

struct EffectiveConfig {
  config::Config config;
  // One for each flag that contradicts a key in the file.
  std::vector<std::string> warnings;
};

// Reads the --config file, if there is one, and applies the other flags to it.
absl::StatusOr<EffectiveConfig> LoadWithFlags(const Arguments& arguments);

}  // namespace waybill::cli::broker_command
