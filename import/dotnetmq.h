#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::dotnetmq {

struct Imported {
  std::string toml;
  // What could not be carried over as it was.
  std::vector<std::string> warnings;
};

// Turns DotNetMQ's MDSSettings.xml into a broker's configuration. No password from a connection string
// reaches the result or an error.
absl::StatusOr<Imported> Import(const std::string& path);

}  // namespace waybill::dotnetmq
