#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/config/config.h"
#include "waybill/wire.pb.h"

namespace waybill::server {

// Checks a handshake against the certificate of its connection, before the core sees it.
class Authenticator {
 public:
  explicit Authenticator(const config::Config& config);

  void OnSettingsChanged(const core::Settings& settings) { has_accounts_ = !settings.accounts.empty(); }

  // Sets a Hello's account to the one that is proved. `certified` is the name in the peer's certificate.
  // After an error the connection must be closed.
  absl::Status Authenticate(wire::Frame& frame, const std::string& certified) const;

 private:
  absl::Status CheckNeighbour(const std::string& node, const std::string& certified) const;

  const bool has_tls_;
  const bool insecure_;
  bool has_accounts_;
};

}  // namespace waybill::server
