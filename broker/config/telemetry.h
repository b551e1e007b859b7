#pragma once

#include <string>

namespace waybill::config {

// Where spans go.
struct Telemetry {
  bool operator==(const Telemetry&) const = default;

  // The whole URL to which they are posted. Empty: nowhere.
  std::string url{};
  std::string service_name = "waybill";
  // A line "NAME: VALUE" with the collector's credential, or empty. It is a secret.
  std::string credential_header{};
  // A file with the certificates to trust, in place of the system's.
  std::string authority{};
};

}  // namespace waybill::config
